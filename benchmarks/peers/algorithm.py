"""The paper's Algorithm 1 in one handler, with our prompts and draws, and the `openai` client as its README shows.

It makes 1 + 3M calls for every item, runs the branches at once, and checks nothing.
"""

import asyncio
from collections import Counter
from contextlib import asynccontextmanager

import orjson

from ooc_stream.clients.model import Request
from ooc_stream.mentions import plain
from ooc_stream.messages import text_hash
from ooc_stream.method.draws import pick
from ooc_stream.method.recipe import load_recipes
from ooc_stream.method.rewrite.transform import TEMPERATURE
from ooc_stream.policy.prompts import render
from ooc_stream.predictors.prompted import question_request

_BURST_SECONDS = 0.05


@asynccontextmanager
async def algorithm_one(settings, aiohttp):
    from openai import AsyncOpenAI, DefaultAioHttpClient

    [recipe], model = load_recipes(settings).values(), settings.model
    task, prompts = recipe.task, recipe.task.prompts
    client = AsyncOpenAI(base_url=model.url, api_key="none", http_client=DefaultAioHttpClient() if aiohttp else None)
    open_calls = asyncio.Semaphore(model.concurrency)
    quota = None
    if model.requests_per_minute:
        from aiolimiter import AsyncLimiter

        quota = AsyncLimiter(model.requests_per_minute / 60 * _BURST_SECONDS, _BURST_SECONDS)

    async def ask(request):
        async with open_calls:
            if quota:
                await quota.acquire()
            reply = await client.chat.completions.create(
                model=model.name,
                messages=[{"role": "system", "content": request.system}, {"role": "user", "content": request.user}],
                max_tokens=request.max_tokens,
                temperature=request.temperature,
            )
        return reply.choices[0].message.content.strip()

    async def rewrite(template, text, instruction, secret):
        system, user = render(template, text, subject=task.subject, instruction=instruction, secret=secret)
        return await ask(Request(system, user, 64 + len(text.encode()) // 2, TEMPERATURE))

    async def branch(text, secret, seed, index):
        hide, show = (
            pick(prompts.abduct_instructions, seed, index, "abduct"),
            pick(prompts.act_instructions, seed, index, "act"),
        )
        hiding, showing = [], []
        for name, context in task.contexts.items():
            value = pick(context.values, seed, index, name, 0)
            hiding.append(hide.format(description=context.description, values=", ".join(context.values)))
            showing.append(show.format(description=context.description, value=context.worded(value, 0.5)))
        hidden = await rewrite(prompts.abduct, text, " ".join(hiding), secret)
        return await ask(question_request(task, await rewrite(prompts.act, hidden, " ".join(showing), secret)))

    async def decide(value):
        item = orjson.loads(value)
        text, seed = item["text"], recipe.seed(text_hash(plain(item["text"]).lower()))
        secret = prompts.secret.format(question=task.question, proxy=await ask(question_request(task, text)))
        votes = await asyncio.gather(*(branch(text, secret, seed, index) for index in range(recipe.samples)))
        [(prediction, _)] = Counter(votes).most_common(1)
        verdict = {"id": item["id"], "prediction": prediction, "usage": {"calls": 1 + 3 * len(votes)}}
        return "verdicts", item["id"].encode(), orjson.dumps(verdict)

    async with client:
        yield {"items": decide}
