"""What the stored databases hold, in public names alone so that every release can write it."""

from datetime import date

from langchain_core.messages import (
    AIMessage,
    AIMessageChunk,
    ChatMessage,
    FunctionMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
)

from tests.knowledge.store.helpers import chunk
from tidegate.knowledge import CaseRef, Citation

CLAIM = CaseRef(workflow="claim", case_id="9", expected_revision=4)
EVERY_FIELD = chunk(
    "claim",
    "The claim is refunded in full.",
    source_version="2",
    effective_from=date(2020, 1, 1),
    effective_to=date(2030, 12, 31),
    permissions={"hr", "法務"},
    trust="authoritative",
    sensitivity="restricted",
    cases=[CLAIM],
).model_copy(
    update={"citation": Citation(source_id="claim", label="Claims", uri="kb:claims", locator="§ 4", version="2nd")}
)
CHUNKS = {
    "en": [
        chunk("cards", "Refunds go back to the card.", source_id="faq"),
        chunk("car", "car", source_id="faq", sensitivity="public"),
        chunk("fee", "The fee is waived.", trust="untrusted"),
        chunk("late", "A late refund, a late fee."),
        EVERY_FIELD,
    ],
    "ar": [chunk("ar", "سياسة الاسترداد في المتجر")],
    "de": [chunk("de", "Die Häuser an der Straße")],
    "fr": [chunk("fr", "La sécurité des données")],
    "tr": [chunk("tr", "İadeler beş gün sürer")],
    "uk": [chunk("uk", "Повернення коштів")],
    "zh": [chunk("zh", "退款政策如下")],
}

FRENCH = "Réponds en français. 🙂"
QUESTION = HumanMessage(["é", {"type": "image", "url": "https://example.com/a.png"}])


def calling(*arguments, content=""):
    calls = [{"name": "look_up", "args": each, "id": f"call{n}"} for n, each in enumerate(arguments)]
    return AIMessage(content, tool_calls=calls)


def result(content, call=0, **fields):
    return ToolMessage(content, tool_call_id=f"call{call}", **fields)


def attaching(*blocks):
    return [HumanMessage([{"type": "text", "text": "See this."}, *blocks])]


# No message has an id, so only its digest can find an anchor.
HISTORIES = {
    "text": [HumanMessage("Where is my order?")],
    "padded text": [HumanMessage("  one\r\ntwo\n\n\tthree \n")],
    "empty text": [HumanMessage("")],
    "unicode": [HumanMessage("größe 倉庫 🚀 e\u0301 \0 \ud800")],
    "turns": [HumanMessage("Hi."), AIMessage("Hello."), HumanMessage("Bye.")],
    "system messages": [SystemMessage("Be kind."), HumanMessage("Hi."), SystemMessage("Later."), HumanMessage("So?")],
    "chat roles": [ChatMessage(role, role=role) for role in ("user", "assistant", "developer", "tool", "critic")],
    "streamed reply": [HumanMessage("Hi."), AIMessageChunk("Hello."), HumanMessage("Bye.")],
    "no blocks": [HumanMessage([])],
    "text blocks": attaching("bare", {"type": "input_text", "text": "in"}, {"type": "output_text", "text": "out\n"}),
    "cached text": attaching({"type": "text", "text": "long", "cache_control": {"type": "ephemeral"}}),
    "text block without text": attaching({"type": "text"}, {"type": "text", "text": None}),
    "plain text file": attaching({"type": "text-plain", "text": "notes", "mime_type": "text/plain"}),
    "standard media": attaching(
        {"type": "image", "url": "https://example.com/a.png"},
        {"type": "audio", "base64": "QUJD", "mime_type": "audio/wav"},
        {"type": "video", "file_id": "file-1"},
        {"type": "file", "source_type": "base64", "data": "REVG", "mime_type": "application/pdf"},
    ),
    "openai media": attaching(
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,QUJD", "detail": "low"}},
        {"type": "input_image", "image_url": "https://example.com/b.png"},
        {"type": "input_audio", "input_audio": {"data": "REVG", "format": "wav"}},
        {"type": "file", "file": {"file_data": "data:application/pdf;base64,R0hJ", "filename": "a.pdf"}},
        {"type": "input_file", "file_id": "file-2"},
    ),
    "anthropic media": attaching(
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "QUJD"}},
        {"type": "document", "source": {"type": "url", "url": "https://example.com/a.pdf"}},
    ),
    "media without a source": attaching({"type": "image", "id": "block-1", "alt": "a cat"}),
    "unknown blocks": attaching(
        {"type": "widget", "z": 1, "a": [2.5, None], "id": "w", "index": 0, "cache_control": {}},
        {"type": "tool_result", "tool_use_id": "call0", "content": "done"},
        {"text": "no type"},
    ),
    "reasoning": [
        HumanMessage("Why?"),
        AIMessage([{"type": "thinking", "thinking": "Hm.", "signature": "s"}, {"type": "text", "text": "Because."}]),
        HumanMessage("Oh."),
    ],
    "tool call": [HumanMessage("Go."), calling({"order": 1}), result("Shipped.")],
    "parallel tool calls": [
        HumanMessage("Go."),
        calling({"z": "é", "a": {"y": [1, 2.5], "b": None}}, {}, content="Looking."),
        result("Shipped.", name="look_up", artifact={"rows": 1}),
        result("Failed.", 1, status="error"),
    ],
    "tool use block": [
        HumanMessage("Go."),
        calling({"order": 1}, content=[{"type": "tool_use", "id": "call0", "name": "look_up", "input": {"order": 1}}]),
        result("Shipped."),
    ],
    "arguments beyond JSON": [
        HumanMessage("Go."),
        calling({"day": date(2026, 1, 31), "raw": b"x"}),
        result("One."),
        calling({"huge": 2**70, "text": "é\ud800"}),
        result("Two."),
    ],
    "result in blocks": [
        HumanMessage("Go."),
        calling({}),
        result([{"type": "text", "text": "Chart:"}, {"type": "image", "base64": "QUJD"}, {"type": "json", "json": 1}]),
    ],
    "function result": [HumanMessage("Go."), AIMessage(""), FunctionMessage("Shipped.", name="look_up")],
}
