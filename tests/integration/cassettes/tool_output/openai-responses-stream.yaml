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
      completed_at: 1798704509
      created_at: 1798704509
      id: resp_CPfHF9Tb9sGM1aVBeOJz9Nshn3GCspGQ
      model: smollm2
      object: response
      output:
      - type: function_call
        status: completed
        arguments: '{"job": 7}'
        call_id: fc_HP6qRmiMxyOn4RX2DrVoigrIETl3s0IE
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
        call_id: fc_HP6qRmiMxyOn4RX2DrVoigrIETl3s0IE
        name: read_log
        type: function_call
        status: completed
      - type: function_call_output
        output: |-
          step 0 ok
          [lines 2-391 omitted]
          step 391 ok
          step 392 ok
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
          step 410 ok
          [lines 412-790 omitted]
          step 790 ok
          step 791 ok
          step 792 ok
          step 793 ok
          step 794 ok
          step 795 ok
          step 796 ok
          step 797 ok
          step 798 ok
          step 799 ok
          [Cut by tidegate: showing parts of 800 lines, 9525 bytes.]
        call_id: fc_HP6qRmiMxyOn4RX2DrVoigrIETl3s0IE
      max_output_tokens: 16
      temperature: 0.0
  response:
    status: 200
    content_type: text/event-stream
    body: |+
      event: response.created
      data: {"type":"response.created","response":{"id":"resp_eni7NdBYFXF1hP07XE2ZWImeam4neKjr","object":"response","status":"in_progress"}}

      event: response.in_progress
      data: {"type":"response.in_progress","response":{"id":"resp_eni7NdBYFXF1hP07XE2ZWImeam4neKjr","object":"response","status":"in_progress"}}

      event: response.output_item.added
      data: {"type":"response.output_item.added","item":{"content":[],"id":"msg_SKbGunZnuuryk09fTv3vdvZ2d75usy3V","role":"assistant","status":"in_progress","type":"message"}}

      event: response.content_part.added
      data: {"type":"response.content_part.added","item_id":"msg_SKbGunZnuuryk09fTv3vdvZ2d75usy3V","part":{"type":"output_text","text":""}}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_SKbGunZnuuryk09fTv3vdvZ2d75usy3V","delta":"<"}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_SKbGunZnuuryk09fTv3vdvZ2d75usy3V","delta":"tool"}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_SKbGunZnuuryk09fTv3vdvZ2d75usy3V","delta":"_"}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_SKbGunZnuuryk09fTv3vdvZ2d75usy3V","delta":"call"}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_SKbGunZnuuryk09fTv3vdvZ2d75usy3V","delta":">"}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_SKbGunZnuuryk09fTv3vdvZ2d75usy3V","delta":"\n"}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_SKbGunZnuuryk09fTv3vdvZ2d75usy3V","delta":"{\""}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_SKbGunZnuuryk09fTv3vdvZ2d75usy3V","delta":"name"}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_SKbGunZnuuryk09fTv3vdvZ2d75usy3V","delta":"\":"}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_SKbGunZnuuryk09fTv3vdvZ2d75usy3V","delta":" \""}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_SKbGunZnuuryk09fTv3vdvZ2d75usy3V","delta":"read"}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_SKbGunZnuuryk09fTv3vdvZ2d75usy3V","delta":"_"}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_SKbGunZnuuryk09fTv3vdvZ2d75usy3V","delta":"log"}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_SKbGunZnuuryk09fTv3vdvZ2d75usy3V","delta":"\","}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_SKbGunZnuuryk09fTv3vdvZ2d75usy3V","delta":" \""}

      event: response.output_text.delta
      data: {"type":"response.output_text.delta","item_id":"msg_SKbGunZnuuryk09fTv3vdvZ2d75usy3V","delta":"arguments"}

      event: response.output_text.done
      data: {"type":"response.output_text.done","item_id":"msg_SKbGunZnuuryk09fTv3vdvZ2d75usy3V","text":"<tool_call>\n{\"name\": \"read_log\", \"arguments"}

      event: response.content_part.done
      data: {"type":"response.content_part.done","item_id":"msg_SKbGunZnuuryk09fTv3vdvZ2d75usy3V","part":{"type":"output_text","annotations":[],"logprobs":[],"text":"<tool_call>\n{\"name\": \"read_log\", \"arguments"}}

      event: response.output_item.done
      data: {"type":"response.output_item.done","item":{"type":"message","status":"completed","id":"msg_SKbGunZnuuryk09fTv3vdvZ2d75usy3V","content":[{"type":"output_text","annotations":[],"logprobs":[],"text":"<tool_call>\n{\"name\": \"read_log\", \"arguments"}],"role":"assistant"}}

      event: response.completed
      data: {"type":"response.completed","response":{"id":"resp_eni7NdBYFXF1hP07XE2ZWImeam4neKjr","object":"response","created_at":1798704517,"status":"completed","model":"smollm2","output":[{"type":"message","status":"completed","id":"msg_SKbGunZnuuryk09fTv3vdvZ2d75usy3V","content":[{"type":"output_text","annotations":[],"logprobs":[],"text":"<tool_call>\n{\"name\": \"read_log\", \"arguments"}],"role":"assistant"}],"usage":{"input_tokens":338,"output_tokens":16,"total_tokens":354,"input_tokens_details":{"cached_tokens":9}}}}

...
