"""Let a model answer a question with the capabilities of a running `corebank serve`.

export OPENAI_API_KEY=... COREBANK_TOKEN=$(corebank token create assistant)
python examples/openai_loop.py "What is member 12345's savings balance?"
"""

import json
import os
import sys

import httpx2
from openai import OpenAI

service = httpx2.Client(
    base_url=os.environ.get("COREBANK_URL", "http://127.0.0.1:8800") + "/v1",
    headers={"Authorization": f"Bearer {os.environ['COREBANK_TOKEN']}"},
    timeout=60,
)
offers = {
    o["id"].replace(".", "_"): o
    for o in service.get("/capabilities").raise_for_status().json()["capabilities"]
}
tools = [
    {
        "type": "function",
        "function": {"name": name, "description": o["description"], "parameters": o["input_schema"]},
    }
    for name, o in offers.items()
]


def invoke(call):
    """Every answer goes back to the model as it is: a result, a refusal, or a run that waits for approval."""
    return service.post(
        f"/capabilities/{call.function.name}/invoke",
        json={"inputs": json.loads(call.function.arguments)},
        headers={"Idempotency-Key": call.id},
    ).text


model = OpenAI()
# In Chat Completions, this model calls functions only with its reasoning turned off.
choice = {"model": "gpt-6-sol", "reasoning_effort": "none"}
if name := os.environ.get("OPENAI_MODEL"):
    choice = {"model": name}
messages = [{"role": "user", "content": sys.argv[1]}]
for _ in range(10):
    completion = model.chat.completions.create(**choice, messages=messages, tools=tools)
    reply = completion.choices[0].message
    if not reply.tool_calls:
        print(reply.content)
        break
    messages.append(reply)
    messages += [
        {"role": "tool", "tool_call_id": call.id, "content": invoke(call)} for call in reply.tool_calls
    ]
else:
    sys.exit("The model gave no answer in 10 turns.")
