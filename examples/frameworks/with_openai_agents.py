"""An agent of OpenAI Agents that refunds orders. An operator holds it before its second refund."""

from typing import Any

from agents import Agent, Model, ModelResponse, Runner, Usage, function_tool, set_tracing_disabled
from openai.types.responses import ResponseFunctionToolCall

import picket
from picket.openai_agents import guard
from picket.testing import Server

set_tracing_disabled(True)


@function_tool
def refund(order: int) -> None:
    """Refund an order, at a service that knows nothing of Picket."""
    print(f"Refunded order {order}")


class ScriptedModel(Model):
    async def get_response(self, *_args: Any, **_options: Any) -> ModelResponse:
        hold.step()
        call = ResponseFunctionToolCall(
            type="function_call",
            name="refund",
            call_id=str(hold.steps),
            arguments=f'{{"order": {hold.steps}}}',
        )
        return ModelResponse([call], Usage(), None)

    def stream_response(self, *_args: Any, **_options: Any) -> Any:
        raise NotImplementedError


agent = Agent("Refunds", model=ScriptedModel(), tools=[refund])

with Server() as server:
    hold = server.at_step(2, "hold", "/")
    try:
        with picket.own("orders") as lease, guard(lease, agent):
            Runner.run_sync(agent, "Refund every order")
    except picket.FencedError as error:
        print(f"Stopped: {error.code}")
