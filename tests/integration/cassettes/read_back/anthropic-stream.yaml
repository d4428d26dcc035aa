# Written by `make record`. Do not edit: see docs/contributing.md.
- request:
    method: POST
    path: /v1/messages
    body:
      max_tokens: 80
      messages:
      - role: user
        content: Read the log of job 7.
      model: smollm2
      stream: true
      system: You are a support agent.
      tool_choice:
        type: auto
        disable_parallel_tool_use: true
      tools:
      - name: read_log
        input_schema:
          properties:
            job:
              type: integer
          required:
          - job
          type: object
        description: Read the log of a job.
      temperature: 0.0
  response:
    status: 200
    content_type: text/event-stream
    body: |+
      event: message_start
      data: {"type":"message_start","message":{"id":"chatcmpl-BBVErzO55AzAPWurm2QgQr41cgIKmiSt","type":"message","role":"assistant","content":[],"model":"smollm2","stop_reason":null,"stop_sequence":null,"usage":{"cache_read_input_tokens":9,"input_tokens":338,"output_tokens":0}}}

      event: content_block_start
      data: {"type":"content_block_start","index":0,"content_block":{"type":"tool_use","id":"3HZJAB7IyiIJnJqzoYC80HqKBdk3KrOQ","name":"read_log"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"{"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"\""}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"job"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"\":"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":" 7"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"}"}}

      event: content_block_stop
      data: {"type":"content_block_stop","index":0}

      event: message_delta
      data: {"type":"message_delta","delta":{"stop_reason":"tool_use","stop_sequence":null},"usage":{"output_tokens":30}}

      event: message_stop
      data: {"type":"message_stop"}

- request:
    method: POST
    path: /v1/messages
    body:
      max_tokens: 16
      messages:
      - role: user
        content: Read the log of job 7.
      - role: assistant
        content:
        - type: tool_use
          name: read_log
          input:
            job: 7
          id: 3HZJAB7IyiIJnJqzoYC80HqKBdk3KrOQ
      - role: user
        content:
        - type: tool_result
          content: |-
            step 0 ok
            [lines 2-393 omitted]
            step 393 ok
            step 394 ok
            step 395 ok
            step 396 ok
            step 397 ok
            step 398 ok
            step 399 ok
            ERROR refunds.py:41 the ledger does not balance
            step 401 ok
            step 402 ok
            step 403 ok
            step 404 ok
            step 405 ok
            step 406 ok
            step 407 ok
            step 408 ok
            step 409 ok
            [lines 411-795 omitted]
            step 795 ok
            step 796 ok
            step 797 ok
            step 798 ok
            step 799 ok
            [Cut by tidegate: showing parts of 800 lines, 9525 bytes. Call read_tool_output with handle "77bf17ebd37a746ebc2f78a5" to read or search the rest.]
          tool_use_id: 3HZJAB7IyiIJnJqzoYC80HqKBdk3KrOQ
          is_error: false
      model: smollm2
      stream: true
      system: You are a support agent.
      temperature: 0.0
  response:
    status: 200
    content_type: text/event-stream
    body: |+
      event: message_start
      data: {"type":"message_start","message":{"id":"chatcmpl-diKe8A4KZb7XdQt9O8aGvc7lfM7xj2mw","type":"message","role":"assistant","content":[],"model":"smollm2","stop_reason":null,"stop_sequence":null,"usage":{"cache_read_input_tokens":9,"input_tokens":311,"output_tokens":0}}}

      event: content_block_start
      data: {"type":"content_block_start","index":0,"content_block":{"type":"text","text":""}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"<"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"tool"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"_"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"call"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":">"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"\n"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"{\""}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"name"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"\":"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":" \""}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"read"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"_"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"log"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"\","}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":" \""}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"arguments"}}

      event: content_block_stop
      data: {"type":"content_block_stop","index":0}

      event: message_delta
      data: {"type":"message_delta","delta":{"stop_reason":"max_tokens","stop_sequence":null},"usage":{"output_tokens":16}}

      event: message_stop
      data: {"type":"message_stop"}

- request:
    method: POST
    path: /v1/messages
    body:
      max_tokens: 80
      messages:
      - role: user
        content: Read the log of job 7.
      - role: assistant
        content:
        - type: tool_use
          name: read_log
          input:
            job: 7
          id: 3HZJAB7IyiIJnJqzoYC80HqKBdk3KrOQ
      - role: user
        content:
        - type: tool_result
          content: |-
            step 0 ok
            [lines 2-393 omitted]
            step 393 ok
            step 394 ok
            step 395 ok
            step 396 ok
            step 397 ok
            step 398 ok
            step 399 ok
            ERROR refunds.py:41 the ledger does not balance
            step 401 ok
            step 402 ok
            step 403 ok
            step 404 ok
            step 405 ok
            step 406 ok
            step 407 ok
            step 408 ok
            step 409 ok
            [lines 411-795 omitted]
            step 795 ok
            step 796 ok
            step 797 ok
            step 798 ok
            step 799 ok
            [Cut by tidegate: showing parts of 800 lines, 9525 bytes. Call read_tool_output with handle "77bf17ebd37a746ebc2f78a5" to read or search the rest.]
          tool_use_id: 3HZJAB7IyiIJnJqzoYC80HqKBdk3KrOQ
          is_error: false
      - role: assistant
        content: |-
          <tool_call>
          {"name": "read_log", "arguments
      - role: user
        content: 'Call read_tool_output with {"handle": "77bf17ebd37a746ebc2f78a5", "search": "step 123 ok"}'
      model: smollm2
      stream: true
      system: You are a support agent.
      tool_choice:
        type: auto
        disable_parallel_tool_use: true
      tools:
      - name: read_tool_output
        input_schema:
          properties:
            handle:
              description: The handle in the notice.
              type: string
            search:
              default: ''
              description: Literal text to find; lower case matches any case.
              type: string
            offset:
              default: 0
              description: The character to start at, as a reply gives it. Negative counts from the end.
              type: integer
            regex:
              default: ''
              description: A regular expression to find, in place of search.
              type: string
            start_line:
              default: 0
              description: The line to start at, from 1. Negative counts from the end.
              type: integer
            max_lines:
              default: 0
              description: The most lines to show.
              type: integer
            jmespath:
              default: ''
              description: 'A JMESPath query over JSON, or over a table as an array of records: items[?phase!=''Running''].name,
                sum([?qty>`5`].total). parse(stdout) opens either inside a string. The other arguments apply to its result.'
              type: string
          required:
          - handle
          type: object
        description: Read, search or query the full text of a tool result that was cut, when what you need is not in the part
          shown. Use it only with a handle from a cut result's notice. Leave out, or leave empty, the arguments you do not
          need.
      temperature: 0.0
  response:
    status: 200
    content_type: text/event-stream
    body: |+
      event: message_start
      data: {"type":"message_start","message":{"id":"chatcmpl-I7j3T449JEaDXi5gGEgqpdDBvtSqD0Gg","type":"message","role":"assistant","content":[],"model":"smollm2","stop_reason":null,"stop_sequence":null,"usage":{"cache_read_input_tokens":9,"input_tokens":994,"output_tokens":0}}}

      event: content_block_start
      data: {"type":"content_block_start","index":0,"content_block":{"type":"tool_use","id":"DF727s5RgTMpDf8CMnmEymX35MyUyL4H","name":"read_tool_output"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"{"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"\""}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"handle"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"\":"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":" \""}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"7"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"7"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"bf"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"1"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"7"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"eb"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"d"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"3"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"7"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"a"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"7"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"4"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"6"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"eb"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"c"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"2"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"f"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"7"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"8"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"a"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"5"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"\","}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":" \""}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"search"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"\":"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":" \""}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"step"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":" 1"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"2"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"3"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":" ok"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"\"}"}}

      event: content_block_stop
      data: {"type":"content_block_stop","index":0}

      event: message_delta
      data: {"type":"message_delta","delta":{"stop_reason":"tool_use","stop_sequence":null},"usage":{"output_tokens":64}}

      event: message_stop
      data: {"type":"message_stop"}

- request:
    method: POST
    path: /v1/messages
    body:
      max_tokens: 16
      messages:
      - role: user
        content: Read the log of job 7.
      - role: assistant
        content:
        - type: tool_use
          name: read_log
          input:
            job: 7
          id: 3HZJAB7IyiIJnJqzoYC80HqKBdk3KrOQ
      - role: user
        content:
        - type: tool_result
          content: |-
            step 0 ok
            [lines 2-393 omitted]
            step 393 ok
            step 394 ok
            step 395 ok
            step 396 ok
            step 397 ok
            step 398 ok
            step 399 ok
            ERROR refunds.py:41 the ledger does not balance
            step 401 ok
            step 402 ok
            step 403 ok
            step 404 ok
            step 405 ok
            step 406 ok
            step 407 ok
            step 408 ok
            step 409 ok
            [lines 411-795 omitted]
            step 795 ok
            step 796 ok
            step 797 ok
            step 798 ok
            step 799 ok
            [Cut by tidegate: showing parts of 800 lines, 9525 bytes. Call read_tool_output with handle "77bf17ebd37a746ebc2f78a5" to read or search the rest.]
          tool_use_id: 3HZJAB7IyiIJnJqzoYC80HqKBdk3KrOQ
          is_error: false
      - role: assistant
        content: |-
          <tool_call>
          {"name": "read_log", "arguments
      - role: user
        content: 'Call read_tool_output with {"handle": "77bf17ebd37a746ebc2f78a5", "search": "step 123 ok"}'
      - role: assistant
        content:
        - type: tool_use
          name: read_tool_output
          input:
            handle: 77bf17ebd37a746ebc2f78a5
            search: step 123 ok
          id: DF727s5RgTMpDf8CMnmEymX35MyUyL4H
      - role: user
        content:
        - type: tool_result
          content: |-
            [line 122, offset 1342]
            step 121 ok
            step 122 ok
            step 123 ok
            step 124 ok
            step 125 ok
            [1 match in all; end]
          tool_use_id: DF727s5RgTMpDf8CMnmEymX35MyUyL4H
          is_error: false
      model: smollm2
      stream: true
      system: You are a support agent.
      temperature: 0.0
  response:
    status: 200
    content_type: text/event-stream
    body: |+
      event: message_start
      data: {"type":"message_start","message":{"id":"chatcmpl-AIhsBIEmD1ZO8QpfgqxHuF0urFgcfZjv","type":"message","role":"assistant","content":[],"model":"smollm2","stop_reason":null,"stop_sequence":null,"usage":{"cache_read_input_tokens":9,"input_tokens":516,"output_tokens":0}}}

      event: content_block_start
      data: {"type":"content_block_start","index":0,"content_block":{"type":"text","text":""}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"<"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"tool"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"_"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"call"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":">"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"\n"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"{\""}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"name"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"\":"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":" \""}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"read"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"_"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"tool"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"_"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"output"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"\","}}

      event: content_block_stop
      data: {"type":"content_block_stop","index":0}

      event: message_delta
      data: {"type":"message_delta","delta":{"stop_reason":"max_tokens","stop_sequence":null},"usage":{"output_tokens":16}}

      event: message_stop
      data: {"type":"message_stop"}

...
