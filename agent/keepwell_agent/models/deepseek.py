"""`ChatDeepSeek` keeps a reply's reasoning, but doesn't send it back. Extra: `deepseek`."""

from langchain_deepseek import ChatDeepSeek

from keepwell_agent.models.compatible import SendsBack


class DeepSeek(ChatDeepSeek, SendsBack):
    pass
