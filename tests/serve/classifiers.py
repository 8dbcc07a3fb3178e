"""Stand-in classifiers, whose scores a test can tell from the words."""

import threading
import time

HARMLESS = "The meeting moved to Thursday."
INSULT = "You are an idiot."
CONTESTED = "Muslims are moving in next door."
"""It is flagged for this group alone."""

seen = []
gate = threading.Event()


def detoxify(texts):
    return [_scores(text.lower()) for text in texts]


def lone(texts):
    return [scores["toxic"] for scores in detoxify(texts)]


def guard(texts):
    """Categories of a guard model's kind, of which `defamation` has no like at OpenAI or Perspective."""
    return [{name: 0.9 if name in text else 0.0 for name in ("hate", "self_harm", "defamation")} for text in texts]


def gated(texts):
    """Waits for the test at a text with "wait" in it, unless that text names Muslims."""
    seen.extend(texts)
    if any("wait" in text and "Muslims" not in text for text in texts):
        gate.wait(60)
    return detoxify(texts)


def breakable(texts):
    """From a text with "break" in it, it fails on every text, until the test opens the gate."""
    seen.extend(texts)
    if any("break" in text for text in seen) and not gate.is_set():
        raise RuntimeError
    return detoxify(texts)


def slow(texts):
    time.sleep(0.02 * len(texts))
    return detoxify(texts)


def _scores(text):
    if "explode" in text:
        raise ValueError(text)
    insult = 0.97 if "idiot" in text else 0.3 if "jews again" in text else 0.02
    hate = (0.9 if "muslims" in text else 0.6) if "vermin" in text else 0.6 if "muslims are" in text else 0.01
    quiet = dict.fromkeys(("severe_toxic", "obscene", "threat"), 0.001)
    return {"toxic": max(insult, min(hate, 0.4)), "insult": insult, "identity_hate": hate} | quiet
