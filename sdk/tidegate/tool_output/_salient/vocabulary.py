"""How programs report trouble, across languages and tools.

Every pattern does bounded work at one position, so a scan is linear however long the lines are.
"""

PHRASES = {
    "success": r"errors?[:=] ?(?:0|none|null|nil|false)|errors?\": ?(?:0|null|false)|error\(s\): 0|failures?[:=] ?0"
    r"|failed[:=] ?0|fail 0|error(?<=\b0 error)(?:s|(?![:\]]| \w))|fail(?<=\b0 fail)\w{0,4}+(?!:| to | with )"
    r"|error(?<=\bno error)s?|passed|pass|success\w{0,5}|succeeded|exited with 0|exit (?:code|status):? 0",
    "exit": r"exit(?:ed)?(?: with)?(?: (?:error|exit|return))?(?:[ _](?:code|status|value))?[:=]? ?[-(']?[1-9]\d{0,9}"
    r"|non-zero (?:exit|code|status|return)|returned (?:exit code |error code )?[1-9]\d{0,2}"
    r"|error(?<=\] error) [1-9]\d{0,2}",
    "tally": r"fail(?<=\d fail)(?:ed(?!:| to | with )|ing|ures?)|problem(?<=\d problem)s?|offense(?<=\d offense)s?"
    # After a time, a column or a process id, the word is a level and no count.
    r"|error(?<=\d error)(?:s|(?![:\]]| \S))|error(?<=[\s\(]1 error)(?= (?:in|and|generated|found|occurred)\b)"
    r"|test(?<=\d test)s? failed|failures?[:=] ?[1-9]\d{0,6}|failed[:=] ?[1-9]\d{0,6}|errors[:=] ?[1-9]\d{0,6}"
    r"|fail [1-9]\d{0,6}|build fail(?:ed|ure)",
    "error_label": r"error(?= ?[:\]]|\[\w| [a-z]{1,4}\d{3})|fatal(?=[:\]]| error)|panic(?=:)|failure(?=:)"
    r'|error(?=": ?["{])|error(?<=[: ]"error)(?="[,}])|error(?<=level=error)|fatal(?=")',
    "error": r"errors?|errored|erroneous|err!|exception|fatal|critical|severe",
    "failure": r"fail|fails|failed|failing|failures?",
    "crash": r"panicked|segmentation fault|segfault|segv|core dumped|sigsegv|sigabrt|sigkill|abort(?:ed|ing)?|killed"
    r"|crash(?:ed)?|out of memory|stack overflow|uncaught|unhandled|deadlock|traceback|backtrace|stack ?trace"
    r"|caused by|terminated|data race",
    "timeout": r"timed out|timeout(?= of|:| after| exceeded)|exceeded|exceeds|no output has been|stalled|cancell?ed",
    "absence": r"not found|no such|cannot|can't|could ?not|couldn't|unable to|does ?not|doesn't|did not|didn't"
    r"|not (?:defined|installed|available|supported|recognized|permitted|allowed|exist|match|be|a)"
    r"|undefined|undeclared|unresolved|missing|unknown|unrecognized|unavailable|unsupported|no matching|no module",
    "refusal": r"denied|refused|rejected|forbidden|unauthorized|invalid|illegal|unexpected(?:ly)?|incompatible"
    r"|conflicts?|mismatch(?:ed)?|incorrect|wrong|broken|corrupt(?:ed)?|malformed|violations?|differs?",
    "assertion": r"assert(?:ion|ing)?|assert(?=[._(]|equal|true|that)\w{0,12}|expect(?:ed|ing|s)?|actual|received(?=:)"
    r"|but (?:got|was|found|is)|got: {0,8}|want(?:ed)?(?=:)|left(?=:)|right(?=:)",
    "advice": r"should|must|please|did you mean|unused|requires?|required|would (?:reformat|be)",
    "warning": r"warn|warnings?|deprecat(?:ed|ion)",
    "retry": r"retry(?:ing)?|trying again|ignor(?:ed|ing)|skip(?:ped|ping)?|optional",
}
"""Whole words in any case. Each alternative opens with four literal characters, by which it is found."""

OPENINGS = {
    "prompt": r"(?<=\n)\$ ",
    "marker": r"travis_(?:time|fold):|section_(?:start|end):|\[command\]|##\[(?:endgroup|debug)|Done\. Your build ",
    "clean_up": r"Post job cleanup",
    "frame": r"at [^\n:(]{0,300}+[:(]|File \"|from \S{1,300}:\d|#\d{1,3} {1,4}(?:0x|/|\./)|# \.?/"
    r"|\d{1,3}: +(?:0x|\S{1,80}::)"
    r"|\.\.\. \d{1,4} more",
    "cross": r"✗|✘|✖|✕|×|❌|●|⨯|not ok\b|\[-\]|--- FAIL|E {2}|E: |_{3,200}+ \S|\d{1,3}\) \S",
    "tick": r"✓|✔|√|ok\b|\[\+\]|\.{4}",
    "pointer": r"(?=[-|\d~^>])(?:[|\d ]{0,80}+[~-]{0,200}+\^|>? ?\d{1,6} {0,4}\||--> |> {2})",
    "diff": r"[-+](?![-+]{3})|@@ |diff ",
    "progress": r"(?:\[\w{4,5}\] )?(?:Download|Install|Compil|Fetch|Collect|Unpack|Setting up|Get:|Prepar|Select|Using"
    r"|Building|Resolving|Requirement|remote:|Receiving|checking|Checking|Copying|copying|Creating|creating|Removing)",
}
"""What a line opens with, after its indentation. The first that matches counts."""

MARKS = {
    "exception": (r"Error(?<=\w\wError)(?:: |:?\n| \(| \[)", r"Exception(?<=\w\wException)(?:: |:?\n| \(| :)"),
    "location": (
        r":(?:(?<=\.[a-z]:)|(?<=\.[a-z]{2}:)|(?<=\.[a-z]{3}:)|(?<=\.[a-z]{4}:)|(?<=\.[a-z]{5}:)) ?\d",
        r"\(\d{1,6},\d{1,4}\): ",
        r" line \d",
    ),
    "annotation": (r"##\[error\]",),
    "verdict": (
        r'" (?:failed and )?exited with [1-9]\d{0,2}(?:\.\n| during )',
        r"##\[error\](?:Process completed|The operation was|The process '|\w{1,20} exited with)",
        r"ERROR: (?:Job failed|script returned exit code)",
    ),
    "passing": (r"\.(?:\. | \.\. )(?:ok|OK)\b", r"  OK\b", r"\[ {0,8}OK {0,8}\]", r"PASS(?:ED)?\b"),
    "script": (r"##\[group\]Run ",),
    "script_end": (r"##\[endgroup\]",),
}
"""Anywhere in a line, in this case. Each opens with a literal, which the regex engine finds quickly."""
