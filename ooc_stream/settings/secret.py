"""A setting that must be known to nobody else."""

from typing import Annotated

from pydantic import AfterValidator, SecretStr


def _not_published(secret: SecretStr) -> SecretStr:
    """The manual of version 0.2.0 had such sentences in the place of secrets, so anyone can know them."""
    if secret.get_secret_value().strip().lower().startswith("better given as"):
        raise ValueError(
            "this is the manual's placeholder, which anyone can read; take it out of the file, and give a secret of "
            "your own in the variable that it names"
        )
    return secret


NOT_PUBLISHED = AfterValidator(_not_published)
Secret = Annotated[SecretStr, NOT_PUBLISHED]
