"""The judge: what decides whether someone's words mean what a model says that they do."""

from keepwell_agent.judge.claims import Claim, Judge, agree
from keepwell_agent.judge.model import model_judge

__all__ = ["Claim", "Judge", "agree", "model_judge"]
