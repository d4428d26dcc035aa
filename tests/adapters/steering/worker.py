"""A worker process: it reads one user turn from each line, and answers with the requests that its model got."""

import json
import os
import sys

import psycopg
from langgraph.checkpoint.postgres import PostgresSaver
from psycopg.rows import dict_row

from langchain_tidegate.testing import ScriptedChatModel
from tests.adapters.steering.helpers import calls, say, steered_agent
from tests.steering.helpers import open_at


def answer(messages):
    return calls(len(messages), len(messages) + 1) if messages[-1].text.startswith("look") else "ok"


def serve(schema):
    url, model = os.environ["TIDEGATE_POSTGRES_URL"], ScriptedChatModel(script=answer)
    options = {"autocommit": True, "row_factory": dict_row, "options": f"-c search_path={schema}"}
    with open_at(f"postgres:{schema}") as store, psycopg.connect(url, **options) as connection:
        saver = PostgresSaver(connection)
        agent = steered_agent(model, store, system_prompt="You help.", checkpointer=saver)
        for line in sys.stdin:
            saver.setup()
            history = say(agent, line.strip())["messages"]
            requests = [[message.model_dump(exclude={"id"}) for message in request] for request in model.requests]
            print(json.dumps({"requests": requests, "history": repr(history)}), flush=True)
            model.requests.clear()


if __name__ == "__main__":
    serve(sys.argv[1])
