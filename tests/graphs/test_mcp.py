import asyncio
import os
import re

import pytest
from mcp import Client, StdioServerParameters

from keepwell_agent.tools import TOOLS
from support import BIN


@pytest.mark.slow
def test_the_official_client_drives_the_command(store, memory):
    user = memory.user("local")

    async def story():
        env = {**os.environ, "KEEPWELL_URL": str(store)}
        command = StdioServerParameters(command=str(BIN / "keepwell"), args=["mcp"], env=env)
        async with Client(command) as client:

            async def use(tool, **arguments):
                return (await client.call_tool(tool, arguments)).content[0].text

            offered = (await client.list_tools()).tools
            assert [tool.name for tool in offered] == [tool.__name__ for tool in TOOLS]
            await use("save_fact", text="Allergic to sesame", always=True)
            await use("correct_memory", id=user.facts()[0].id, text="Allergic to walnuts")
            [fact] = user.facts()
            assert fact.source == "an MCP client"
            assert fact.id in await use("search_memory", query="allergy")
            assert "walnuts" in (await client.read_resource("keepwell://profile")).contents[0].text
            await use("relate_entities", subject="web", relation="CALLS", object="auth")
            assert "web" in await use("find_dependants", name="auth")
            assert "has the id 'nope'" in await use("read_memory", id="nope")

            listed = await use("forget_memory", ids=[fact.id], confirm="yes")
            assert "walnuts" in listed
            assert user.facts() == [fact]
            await use("forget_memory", ids=[fact.id], confirm=re.search(r'="(\w+)"', listed)[1])
            assert user.facts() == []

    asyncio.run(story())
