"""What an author is told about a decision."""

from datetime import datetime

from pydantic import BaseModel, Field


class Statement(BaseModel):
    """The reasons for a decision: a letter to the author, and its facts. It holds no text, score or person's name."""

    language: str = Field(description="The letter's ISO 639 code: the comment's, if there are templates for it.")
    text: str = Field(description="The letter, as plain text.")
    says: list[str] = Field(description="The keys of the templates that the letter is made of, in order.")
    rule: str | None = Field(None, description="The key of the rule that was found broken, if one was named.")
    rule_name: str | None = Field(None, description="That rule, in the letter's language.")
    rule_url: str | None = Field(None, description="Where that rule, or else all the rules, can be read.")
    automated_detection: bool = Field(description="A model flagged the comment, or held it for a person.")
    automated_decision: bool = Field(description="No person made this decision.")
    reported: bool = Field(description="A user had reported the comment.")
    appeal_url: str | None = None
    appeal_until: datetime | None = None
