"""Give a running conversation an instruction, or withdraw it. This process imports no LangChain."""

import argparse
from pathlib import Path

from tidegate import TidegateError
from tidegate.steering import Message, PutRequest, SqliteSteeringStore

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("database", type=Path)
    parser.add_argument("account_id")
    parser.add_argument("thread_id")
    parser.add_argument("text", nargs="?", help="leave it out to withdraw the instruction")
    options = parser.parse_args()
    if not options.database.is_file():  # A mistyped path would make a new store, which no agent reads.
        parser.error(f"{options.database} does not exist. Name the file that the agent's steering store uses.")

    try:
        with SqliteSteeringStore(options.database) as store:
            writer = store.writer(account_id=options.account_id, thread_id=options.thread_id)
            if options.text:
                # After the latest message, so that the start of the request, and the prompt cache, stay as they are.
                message, placement = Message(text=options.text), "after_ingress_tail"
                state = writer.put(
                    PutRequest(overlay_id="operator", message=message, reason="ops", placement=placement)
                )
            else:
                state = writer.deactivate("operator")
    except TidegateError as error:
        parser.error(str(error))
    print(f"revision {state.revision} is {'active' if state.active else 'withdrawn'}")
