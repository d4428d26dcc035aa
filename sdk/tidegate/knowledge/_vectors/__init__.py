"""Knowledge in a vector store that the user already has, whatever its framework or client.

`format` says how a chunk is stored and which `filters` that allows. `search`, `listing` and `sync` build on the two.
"""
