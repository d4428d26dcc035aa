# Written by `make record`. Do not edit: see docs/contributing.md.
- request:
    method: POST
    path: /v1/responses
    body:
      model: smollm2
      stream: false
      input:
      - content: You are a support agent.
        role: system
        type: message
      - content: Read the log of job 7.
        role: user
        type: message
      max_output_tokens: 80
      parallel_tool_calls: false
      temperature: 0.0
      tools:
      - type: function
        name: read_log
        description: Read the log of a job.
        parameters:
          properties:
            job:
              type: integer
          required:
          - job
          type: object
        strict: false
  response:
    status: 200
    content_type: application/json; charset=utf-8
    body:
      completed_at: 1798705264
      created_at: 1798705264
      id: resp_OC9R9snFw6FbO1vKcX6dE8at8PUMVqYl
      model: smollm2
      object: response
      output:
      - type: function_call
        status: completed
        arguments: '{"job": 7}'
        call_id: fc_890D9shVki9WRMsub9a1f54jeO2eRNQE
        name: read_log
      status: completed
      usage:
        input_tokens: 347
        output_tokens: 30
        total_tokens: 377
        input_tokens_details:
          cached_tokens: 9
- request:
    method: POST
    path: /v1/responses
    body:
      model: smollm2
      stream: true
      input:
      - content: You are a support agent.
        role: system
        type: message
      - content: Read the log of job 7.
        role: user
        type: message
      - arguments: '{"job": 7}'
        call_id: fc_890D9shVki9WRMsub9a1f54jeO2eRNQE
        name: read_log
        type: function_call
        status: completed
      - type: function_call_output
        output: |-
          step 0 ok
          step 1 ok
          step 2 ok
          step 3 ok
          step 4 ok
          step 5 ok
          step 6 ok
          step 7 ok
          step 8 ok
          step 9 ok
          step 10 ok
          step 11 ok
          step 12 ok
          step 13 ok
          step 14 ok
          step 15 ok
          step 16 ok
          step 17 ok
          step 18 ok
          step 19 ok
          ERROR job 7 lost its lease
          step 21 ok
          step 22 ok
          step 23 ok
          step 24 ok
          step 25 ok
          step 26 ok
          step 27 ok
          step 28 ok
          step 29 ok
          step 30 ok
          step 31 ok
          step 32 ok
          step 33 ok
          step 34 ok
          step 35 ok
          step 36 ok
          step 37 ok
          step 38 ok
          step 39 ok
          step 40 ok
          step 41 ok
          step 42 ok
          step 43 ok
        call_id: fc_890D9shVki9WRMsub9a1f54jeO2eRNQE
      max_output_tokens: 16
      temperature: 0.0
  response:
    status: 200
    content_type: text/event-stream
    body: |+
      event: response.created
      data: {"type":"response.created","response":{"id":"resp_wmzkYI6km9mbgpymUJtBhVqhRpuGy0zJ","object":"response","status":"in_progress"}}

      event: response.in_progress
      data: {"type":"response.in_progress","response":{"id":"resp_wmzkYI6km9mbgpymUJtBhVqhRpuGy0zJ","object":"response","status":"in_progress"}}

      event: response.output_item.added
      data: {"type":"response.output_item.added","item":{"content":[],"id":"msg_WbaPbIxayq9DIW7EfDIsXdLtpLzxC9qV","role":"assistant","status":"in_progress","type":"message"}}

      event: response.content_part.added
      data: {"type":"response.content_part.added","item_id":"msg_WbaPbIxayq9DIW7EfDIsXdLtpLzxC9qV","part":{"type":"output_text","text":""}}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_WbaPbIxayq9DIW7EfDIsXdLtpLzxC9qV","delta":"<"}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_WbaPbIxayq9DIW7EfDIsXdLtpLzxC9qV","delta":"tool"}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_WbaPbIxayq9DIW7EfDIsXdLtpLzxC9qV","delta":"_"}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_WbaPbIxayq9DIW7EfDIsXdLtpLzxC9qV","delta":"call"}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_WbaPbIxayq9DIW7EfDIsXdLtpLzxC9qV","delta":">"}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_WbaPbIxayq9DIW7EfDIsXdLtpLzxC9qV","delta":"\n"}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_WbaPbIxayq9DIW7EfDIsXdLtpLzxC9qV","delta":"{\""}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_WbaPbIxayq9DIW7EfDIsXdLtpLzxC9qV","delta":"name"}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_WbaPbIxayq9DIW7EfDIsXdLtpLzxC9qV","delta":"\":"}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_WbaPbIxayq9DIW7EfDIsXdLtpLzxC9qV","delta":" \""}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_WbaPbIxayq9DIW7EfDIsXdLtpLzxC9qV","delta":"read"}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_WbaPbIxayq9DIW7EfDIsXdLtpLzxC9qV","delta":"_"}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_WbaPbIxayq9DIW7EfDIsXdLtpLzxC9qV","delta":"log"}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_WbaPbIxayq9DIW7EfDIsXdLtpLzxC9qV","delta":"\","}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_WbaPbIxayq9DIW7EfDIsXdLtpLzxC9qV","delta":" \""}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_WbaPbIxayq9DIW7EfDIsXdLtpLzxC9qV","delta":"arguments"}

      event: response.output_text.done
      data: {"type":"response.output_text.done","item_id":"msg_WbaPbIxayq9DIW7EfDIsXdLtpLzxC9qV","text":"<tool_call>\n{\"name\": \"read_log\", \"arguments"}

      event: response.content_part.done
      data: {"type":"response.content_part.done","item_id":"msg_WbaPbIxayq9DIW7EfDIsXdLtpLzxC9qV","part":{"type":"output_text","annotations":[],"logprobs":[],"text":"<tool_call>\n{\"name\": \"read_log\", \"arguments"}}

      event: response.output_item.done
      data: {"type":"response.output_item.done","item":{"type":"message","status":"completed","id":"msg_WbaPbIxayq9DIW7EfDIsXdLtpLzxC9qV","content":[{"type":"output_text","annotations":[],"logprobs":[],"text":"<tool_call>\n{\"name\": \"read_log\", \"arguments"}],"role":"assistant"}}

      event: response.completed
      data: {"type":"response.completed","response":{"id":"resp_wmzkYI6km9mbgpymUJtBhVqhRpuGy0zJ","object":"response","created_at":1798705271,"status":"completed","model":"smollm2","output":[{"type":"message","status":"completed","id":"msg_WbaPbIxayq9DIW7EfDIsXdLtpLzxC9qV","content":[{"type":"output_text","annotations":[],"logprobs":[],"text":"<tool_call>\n{\"name\": \"read_log\", \"arguments"}],"role":"assistant"}],"usage":{"input_tokens":325,"output_tokens":16,"total_tokens":341,"input_tokens_details":{"cached_tokens":9}}}}

- request:
    method: POST
    path: /v1/responses
    body:
      model: smollm2
      stream: false
      input:
      - content: You are a support agent.
        role: system
        type: message
      - content: Read the log of job 7.
        role: user
        type: message
      - arguments: '{"job": 7}'
        call_id: fc_890D9shVki9WRMsub9a1f54jeO2eRNQE
        name: read_log
        type: function_call
        status: completed
      - type: function_call_output
        output: |-
          step 0 ok
          step 1 ok
          step 2 ok
          step 3 ok
          step 4 ok
          step 5 ok
          step 6 ok
          step 7 ok
          step 8 ok
          step 9 ok
          step 10 ok
          step 11 ok
          step 12 ok
          step 13 ok
          step 14 ok
          step 15 ok
          step 16 ok
          step 17 ok
          step 18 ok
          step 19 ok
          ERROR job 7 lost its lease
          step 21 ok
          step 22 ok
          step 23 ok
          step 24 ok
          step 25 ok
          step 26 ok
          step 27 ok
          step 28 ok
          step 29 ok
          step 30 ok
          step 31 ok
          step 32 ok
          step 33 ok
          step 34 ok
          step 35 ok
          step 36 ok
          step 37 ok
          step 38 ok
          step 39 ok
          step 40 ok
          step 41 ok
          step 42 ok
          step 43 ok
        call_id: fc_890D9shVki9WRMsub9a1f54jeO2eRNQE
      - type: message
        content:
        - type: output_text
          text: |-
            <tool_call>
            {"name": "read_log", "arguments
          annotations: []
        role: assistant
        id: msg_WbaPbIxayq9DIW7EfDIsXdLtpLzxC9qV
      - content: Read the log of job 8.
        role: user
        type: message
      max_output_tokens: 80
      parallel_tool_calls: false
      temperature: 0.0
      tools:
      - type: function
        name: read_log
        description: Read the log of a job.
        parameters:
          properties:
            job:
              type: integer
          required:
          - job
          type: object
        strict: false
  response:
    status: 200
    content_type: application/json; charset=utf-8
    body:
      completed_at: 1798705285
      created_at: 1798705285
      id: resp_UCDoOVctyaY2IX1tMdQW1KGIcVG3B6KL
      model: smollm2
      object: response
      output:
      - type: function_call
        status: completed
        arguments: '{"job": 8}'
        call_id: fc_JL8TrU8O1xeC5XxD92WvJ1fcCGnGqisI
        name: read_log
      status: completed
      usage:
        input_tokens: 679
        output_tokens: 30
        total_tokens: 709
        input_tokens_details:
          cached_tokens: 9
- request:
    method: POST
    path: /v1/responses
    body:
      model: smollm2
      stream: true
      input:
      - content: You are a support agent.
        role: system
        type: message
      - content: Read the log of job 7.
        role: user
        type: message
      - arguments: '{"job": 7}'
        call_id: fc_890D9shVki9WRMsub9a1f54jeO2eRNQE
        name: read_log
        type: function_call
        status: completed
      - type: function_call_output
        output: |-
          step 0 ok
          […]
          step 8 ok
          […]
          step 19 ok
          ERROR job 7 lost its lease
          step 21 ok
          step 22 ok
          step 23 ok
          […]
          step 41 ok
          step 42 ok
          step 43 ok
          [Shortened; read_tool_output handle=746057591017676d9f51d8bb]
        call_id: fc_890D9shVki9WRMsub9a1f54jeO2eRNQE
      - type: message
        content:
        - type: output_text
          text: |-
            <tool_call>
            {"name": "read_log", "arguments
          annotations: []
        role: assistant
        id: msg_WbaPbIxayq9DIW7EfDIsXdLtpLzxC9qV
      - content: Read the log of job 8.
        role: user
        type: message
      - arguments: '{"job": 8}'
        call_id: fc_JL8TrU8O1xeC5XxD92WvJ1fcCGnGqisI
        name: read_log
        type: function_call
        status: completed
      - type: function_call_output
        output: |-
          step 0 ok
          step 1 ok
          step 2 ok
          step 3 ok
          step 4 ok
          step 5 ok
          step 6 ok
          step 7 ok
          step 8 ok
          step 9 ok
          step 10 ok
          step 11 ok
          step 12 ok
          step 13 ok
          step 14 ok
          step 15 ok
          step 16 ok
          step 17 ok
          step 18 ok
          step 19 ok
          ERROR job 8 lost its lease
          step 21 ok
          step 22 ok
          step 23 ok
          step 24 ok
          step 25 ok
          step 26 ok
          step 27 ok
          step 28 ok
          step 29 ok
          step 30 ok
          step 31 ok
          step 32 ok
          step 33 ok
          step 34 ok
          step 35 ok
          step 36 ok
          step 37 ok
          step 38 ok
          step 39 ok
          step 40 ok
          step 41 ok
          step 42 ok
          step 43 ok
        call_id: fc_JL8TrU8O1xeC5XxD92WvJ1fcCGnGqisI
      max_output_tokens: 16
      temperature: 0.0
  response:
    status: 200
    content_type: text/event-stream
    body: |+
      event: response.created
      data: {"type":"response.created","response":{"id":"resp_ZTOSXpqhJI82WsBq0HIR3mp4o2Q9I17S","object":"response","status":"in_progress"}}

      event: response.in_progress
      data: {"type":"response.in_progress","response":{"id":"resp_ZTOSXpqhJI82WsBq0HIR3mp4o2Q9I17S","object":"response","status":"in_progress"}}

      event: response.output_item.added
      data: {"type":"response.output_item.added","item":{"content":[],"id":"msg_7ZI3SLSkfrkA9gpL1ha9OkGhIy2GU7gW","role":"assistant","status":"in_progress","type":"message"}}

      event: response.content_part.added
      data: {"type":"response.content_part.added","item_id":"msg_7ZI3SLSkfrkA9gpL1ha9OkGhIy2GU7gW","part":{"type":"output_text","text":""}}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_7ZI3SLSkfrkA9gpL1ha9OkGhIy2GU7gW","delta":"<"}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_7ZI3SLSkfrkA9gpL1ha9OkGhIy2GU7gW","delta":"tool"}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_7ZI3SLSkfrkA9gpL1ha9OkGhIy2GU7gW","delta":"_"}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_7ZI3SLSkfrkA9gpL1ha9OkGhIy2GU7gW","delta":"call"}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_7ZI3SLSkfrkA9gpL1ha9OkGhIy2GU7gW","delta":">"}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_7ZI3SLSkfrkA9gpL1ha9OkGhIy2GU7gW","delta":"\n"}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_7ZI3SLSkfrkA9gpL1ha9OkGhIy2GU7gW","delta":"{\""}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_7ZI3SLSkfrkA9gpL1ha9OkGhIy2GU7gW","delta":"name"}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_7ZI3SLSkfrkA9gpL1ha9OkGhIy2GU7gW","delta":"\":"}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_7ZI3SLSkfrkA9gpL1ha9OkGhIy2GU7gW","delta":" \""}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_7ZI3SLSkfrkA9gpL1ha9OkGhIy2GU7gW","delta":"read"}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_7ZI3SLSkfrkA9gpL1ha9OkGhIy2GU7gW","delta":"_"}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_7ZI3SLSkfrkA9gpL1ha9OkGhIy2GU7gW","delta":"log"}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_7ZI3SLSkfrkA9gpL1ha9OkGhIy2GU7gW","delta":"\","}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_7ZI3SLSkfrkA9gpL1ha9OkGhIy2GU7gW","delta":" \""}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_7ZI3SLSkfrkA9gpL1ha9OkGhIy2GU7gW","delta":"arguments"}

      event: response.output_text.done
      data: {"type":"response.output_text.done","item_id":"msg_7ZI3SLSkfrkA9gpL1ha9OkGhIy2GU7gW","text":"<tool_call>\n{\"name\": \"read_log\", \"arguments"}

      event: response.content_part.done
      data: {"type":"response.content_part.done","item_id":"msg_7ZI3SLSkfrkA9gpL1ha9OkGhIy2GU7gW","part":{"type":"output_text","annotations":[],"logprobs":[],"text":"<tool_call>\n{\"name\": \"read_log\", \"arguments"}}

      event: response.output_item.done
      data: {"type":"response.output_item.done","item":{"type":"message","status":"completed","id":"msg_7ZI3SLSkfrkA9gpL1ha9OkGhIy2GU7gW","content":[{"type":"output_text","annotations":[],"logprobs":[],"text":"<tool_call>\n{\"name\": \"read_log\", \"arguments"}],"role":"assistant"}}

      event: response.completed
      data: {"type":"response.completed","response":{"id":"resp_ZTOSXpqhJI82WsBq0HIR3mp4o2Q9I17S","object":"response","created_at":1798705293,"status":"completed","model":"smollm2","output":[{"type":"message","status":"completed","id":"msg_7ZI3SLSkfrkA9gpL1ha9OkGhIy2GU7gW","content":[{"type":"output_text","annotations":[],"logprobs":[],"text":"<tool_call>\n{\"name\": \"read_log\", \"arguments"}],"role":"assistant"}],"usage":{"input_tokens":506,"output_tokens":16,"total_tokens":522,"input_tokens_details":{"cached_tokens":9}}}}

- request:
    method: POST
    path: /v1/responses
    body:
      model: smollm2
      stream: false
      input:
      - content: You are a support agent.
        role: system
        type: message
      - content: Read the log of job 7.
        role: user
        type: message
      - arguments: '{"job": 7}'
        call_id: fc_890D9shVki9WRMsub9a1f54jeO2eRNQE
        name: read_log
        type: function_call
        status: completed
      - type: function_call_output
        output: |-
          step 0 ok
          […]
          step 8 ok
          […]
          step 19 ok
          ERROR job 7 lost its lease
          step 21 ok
          step 22 ok
          step 23 ok
          […]
          step 41 ok
          step 42 ok
          step 43 ok
          [Shortened; read_tool_output handle=746057591017676d9f51d8bb]
        call_id: fc_890D9shVki9WRMsub9a1f54jeO2eRNQE
      - type: message
        content:
        - type: output_text
          text: |-
            <tool_call>
            {"name": "read_log", "arguments
          annotations: []
        role: assistant
        id: msg_WbaPbIxayq9DIW7EfDIsXdLtpLzxC9qV
      - content: Read the log of job 8.
        role: user
        type: message
      - arguments: '{"job": 8}'
        call_id: fc_JL8TrU8O1xeC5XxD92WvJ1fcCGnGqisI
        name: read_log
        type: function_call
        status: completed
      - type: function_call_output
        output: |-
          step 0 ok
          step 1 ok
          step 2 ok
          step 3 ok
          step 4 ok
          step 5 ok
          step 6 ok
          step 7 ok
          step 8 ok
          step 9 ok
          step 10 ok
          step 11 ok
          step 12 ok
          step 13 ok
          step 14 ok
          step 15 ok
          step 16 ok
          step 17 ok
          step 18 ok
          step 19 ok
          ERROR job 8 lost its lease
          step 21 ok
          step 22 ok
          step 23 ok
          step 24 ok
          step 25 ok
          step 26 ok
          step 27 ok
          step 28 ok
          step 29 ok
          step 30 ok
          step 31 ok
          step 32 ok
          step 33 ok
          step 34 ok
          step 35 ok
          step 36 ok
          step 37 ok
          step 38 ok
          step 39 ok
          step 40 ok
          step 41 ok
          step 42 ok
          step 43 ok
        call_id: fc_JL8TrU8O1xeC5XxD92WvJ1fcCGnGqisI
      - type: message
        content:
        - type: output_text
          text: |-
            <tool_call>
            {"name": "read_log", "arguments
          annotations: []
        role: assistant
        id: msg_7ZI3SLSkfrkA9gpL1ha9OkGhIy2GU7gW
      - content: Restart job 7.
        role: user
        type: message
      max_output_tokens: 80
      parallel_tool_calls: false
      temperature: 0.0
      tools:
      - type: function
        name: restart_job
        description: Restart a job.
        parameters:
          properties:
            job:
              type: integer
          required:
          - job
          type: object
        strict: false
  response:
    status: 200
    content_type: application/json; charset=utf-8
    body:
      completed_at: 1798705307
      created_at: 1798705307
      id: resp_EXJNvs0Hf3GqWuIAevCChXZlTrG1AX0b
      model: smollm2
      object: response
      output:
      - type: function_call
        status: completed
        arguments: '{"job": 7}'
        call_id: fc_B0r1Eoukn9z5kq3LjfKOMeJ7BKo3VXz3
        name: restart_job
      status: completed
      usage:
        input_tokens: 857
        output_tokens: 31
        total_tokens: 888
        input_tokens_details:
          cached_tokens: 9
- request:
    method: POST
    path: /v1/responses
    body:
      model: smollm2
      stream: true
      input:
      - content: You are a support agent.
        role: system
        type: message
      - content: Read the log of job 7.
        role: user
        type: message
      - arguments: '{"job": 7}'
        call_id: fc_890D9shVki9WRMsub9a1f54jeO2eRNQE
        name: read_log
        type: function_call
        status: completed
      - type: function_call_output
        output: |-
          step 0 ok
          […]
          step 8 ok
          […]
          step 19 ok
          ERROR job 7 lost its lease
          step 21 ok
          step 22 ok
          step 23 ok
          […]
          step 41 ok
          step 42 ok
          step 43 ok
          [Shortened; read_tool_output handle=746057591017676d9f51d8bb]
        call_id: fc_890D9shVki9WRMsub9a1f54jeO2eRNQE
      - type: message
        content:
        - type: output_text
          text: |-
            <tool_call>
            {"name": "read_log", "arguments
          annotations: []
        role: assistant
        id: msg_WbaPbIxayq9DIW7EfDIsXdLtpLzxC9qV
      - content: Read the log of job 8.
        role: user
        type: message
      - arguments: '{"job": 8}'
        call_id: fc_JL8TrU8O1xeC5XxD92WvJ1fcCGnGqisI
        name: read_log
        type: function_call
        status: completed
      - type: function_call_output
        output: |-
          step 0 ok
          step 1 ok
          step 2 ok
          step 3 ok
          step 4 ok
          step 5 ok
          step 6 ok
          step 7 ok
          step 8 ok
          step 9 ok
          step 10 ok
          step 11 ok
          step 12 ok
          step 13 ok
          step 14 ok
          step 15 ok
          step 16 ok
          step 17 ok
          step 18 ok
          step 19 ok
          ERROR job 8 lost its lease
          step 21 ok
          step 22 ok
          step 23 ok
          step 24 ok
          step 25 ok
          step 26 ok
          step 27 ok
          step 28 ok
          step 29 ok
          step 30 ok
          step 31 ok
          step 32 ok
          step 33 ok
          step 34 ok
          step 35 ok
          step 36 ok
          step 37 ok
          step 38 ok
          step 39 ok
          step 40 ok
          step 41 ok
          step 42 ok
          step 43 ok
        call_id: fc_JL8TrU8O1xeC5XxD92WvJ1fcCGnGqisI
      - type: message
        content:
        - type: output_text
          text: |-
            <tool_call>
            {"name": "read_log", "arguments
          annotations: []
        role: assistant
        id: msg_7ZI3SLSkfrkA9gpL1ha9OkGhIy2GU7gW
      - content: Restart job 7.
        role: user
        type: message
      - arguments: '{"job": 7}'
        call_id: fc_B0r1Eoukn9z5kq3LjfKOMeJ7BKo3VXz3
        name: restart_job
        type: function_call
        status: completed
      - type: function_call_output
        output: restarted
        call_id: fc_B0r1Eoukn9z5kq3LjfKOMeJ7BKo3VXz3
      max_output_tokens: 16
      temperature: 0.0
  response:
    status: 200
    content_type: text/event-stream
    body: |+
      event: response.created
      data: {"type":"response.created","response":{"id":"resp_aBmOXhHJeaP64jQmLZ3Ci1gYE7GbqCEc","object":"response","status":"in_progress"}}

      event: response.in_progress
      data: {"type":"response.in_progress","response":{"id":"resp_aBmOXhHJeaP64jQmLZ3Ci1gYE7GbqCEc","object":"response","status":"in_progress"}}

      event: response.output_item.added
      data: {"type":"response.output_item.added","item":{"content":[],"id":"msg_g1VS0idRSbQk3y6Yx3I4YsF9PNWNP7tQ","role":"assistant","status":"in_progress","type":"message"}}

      event: response.content_part.added
      data: {"type":"response.content_part.added","item_id":"msg_g1VS0idRSbQk3y6Yx3I4YsF9PNWNP7tQ","part":{"type":"output_text","text":""}}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_g1VS0idRSbQk3y6Yx3I4YsF9PNWNP7tQ","delta":"<"}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_g1VS0idRSbQk3y6Yx3I4YsF9PNWNP7tQ","delta":"tool"}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_g1VS0idRSbQk3y6Yx3I4YsF9PNWNP7tQ","delta":"_"}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_g1VS0idRSbQk3y6Yx3I4YsF9PNWNP7tQ","delta":"call"}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_g1VS0idRSbQk3y6Yx3I4YsF9PNWNP7tQ","delta":">"}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_g1VS0idRSbQk3y6Yx3I4YsF9PNWNP7tQ","delta":"\n"}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_g1VS0idRSbQk3y6Yx3I4YsF9PNWNP7tQ","delta":"{\""}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_g1VS0idRSbQk3y6Yx3I4YsF9PNWNP7tQ","delta":"name"}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_g1VS0idRSbQk3y6Yx3I4YsF9PNWNP7tQ","delta":"\":"}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_g1VS0idRSbQk3y6Yx3I4YsF9PNWNP7tQ","delta":" \""}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_g1VS0idRSbQk3y6Yx3I4YsF9PNWNP7tQ","delta":"re"}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_g1VS0idRSbQk3y6Yx3I4YsF9PNWNP7tQ","delta":"start"}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_g1VS0idRSbQk3y6Yx3I4YsF9PNWNP7tQ","delta":"_"}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_g1VS0idRSbQk3y6Yx3I4YsF9PNWNP7tQ","delta":"job"}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_g1VS0idRSbQk3y6Yx3I4YsF9PNWNP7tQ","delta":"\","}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_g1VS0idRSbQk3y6Yx3I4YsF9PNWNP7tQ","delta":" \""}

      event: response.output_text.done
      data: {"type":"response.output_text.done","item_id":"msg_g1VS0idRSbQk3y6Yx3I4YsF9PNWNP7tQ","text":"<tool_call>\n{\"name\": \"restart_job\", \""}

      event: response.content_part.done
      data: {"type":"response.content_part.done","item_id":"msg_g1VS0idRSbQk3y6Yx3I4YsF9PNWNP7tQ","part":{"type":"output_text","annotations":[],"logprobs":[],"text":"<tool_call>\n{\"name\": \"restart_job\", \""}}

      event: response.output_item.done
      data: {"type":"response.output_item.done","item":{"type":"message","status":"completed","id":"msg_g1VS0idRSbQk3y6Yx3I4YsF9PNWNP7tQ","content":[{"type":"output_text","annotations":[],"logprobs":[],"text":"<tool_call>\n{\"name\": \"restart_job\", \""}],"role":"assistant"}}

      event: response.completed
      data: {"type":"response.completed","response":{"id":"resp_aBmOXhHJeaP64jQmLZ3Ci1gYE7GbqCEc","object":"response","created_at":1798705320,"status":"completed","model":"smollm2","output":[{"type":"message","status":"completed","id":"msg_g1VS0idRSbQk3y6Yx3I4YsF9PNWNP7tQ","content":[{"type":"output_text","annotations":[],"logprobs":[],"text":"<tool_call>\n{\"name\": \"restart_job\", \""}],"role":"assistant"}],"usage":{"input_tokens":584,"output_tokens":16,"total_tokens":600,"input_tokens_details":{"cached_tokens":9}}}}

...
