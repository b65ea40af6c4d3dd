"""What people call the columns of a table and the speakers of a dialogue. Earlier words are the surer signs."""

from functools import lru_cache

import regex

from lalia.text.normalise import key

_CAMEL = regex.compile(r"(?<=\p{Ll})(?=\p{Lu})")
_LONGEST = 60


@lru_cache(maxsize=10_000)
def plain(heading: str) -> str:
    """The same for `Dialogue_ID`, `dialogueId` and `DIALOGUE ID:`."""
    return key(_CAMEL.sub(" ", heading)) if len(heading) <= _LONGEST else ""


def _words(listed: str) -> list[str]:
    return [plain(word) for word in listed.split(",")]


QUESTION = _words(
    "question, questions, instruction, prompt, query, q, ερώτηση, ερωτήσεις, ερώτημα, frage, pregunta, pergunta, "
    "domanda, vraag, pytanie, otázka, întrebare, kérdés, kysymys, fråga, soru, pyetja, pitanje, вопрос, питання, "
    "въпрос, سؤال, السؤال, שאלה, प्रश्न, প্রশ্ন, ପ୍ରଶ୍ନ, 问题, 問題, 質問, 질문, pertanyaan, câu hỏi, คำถาม, swali, "
    "tambaya, ìbéèrè, tapuy"
)
ANSWER = _words(
    "answer, answers, reply, response, output, completion, a, απάντηση, απαντήσεις, antwort, respuesta, resposta, "
    "réponse, risposta, antwoord, odpowiedź, odpověď, răspuns, válasz, vastaus, svar, cevap, yanıt, përgjigjja, "
    "odgovor, ответ, відповідь, отговор, جواب, الجواب, الإجابة, תשובה, उत्तर, উত্তর, ଉତ୍ତର, 答案, 回答, 답변, 대답, "
    "jawaban, câu trả lời, trả lời, คำตอบ, jibu, amsa, ìdáhùn, kutichiy"
)
TEXT = _words(
    "utterance, text, content, message, line, sentence, body, κείμενο, μήνυμα, ατάκα, nachricht, texto, mensaje, "
    "mensagem, texte, testo, messaggio, tekst, metin, mesaj, текст, сообщение, реплика, نص, النص, 文本, 内容, 発話, "
    "발화, 내용, teks, pesan"
)
SPEAKER = _words(
    "speaker, speaker name, speaker id, sender, author, from, who, character, person, participant, name, ομιλητής, "
    "όνομα, αποστολέας, sprecher, hablante, falante, locuteur, parlante, konuşmacı, говорящий, автор, المتحدث, "
    "说话人, 話者, 화자, pembicara"
)
ROLE = _words("role, ρόλος, rolle, rol, ruolo, роль, 角色, 역할, peran")
TALK = _words(
    "dialogue, dialog, conversation, conv, chat, session, thread, διάλογος, συνομιλία, gespräch, conversación, "
    "conversa, dialogo, диалог, 对话, 대화, percakapan"
)
DIALOGUE = [
    *(plain(f"{talk}{joint}{mark}") for mark in ("id", "no", "number") for talk in TALK for joint in (" ", "")),
    *_words("episode id, αριθμός διαλόγου, κωδικός διαλόγου, id διαλόγου, αριθμός συνομιλίας"),
    *TALK,
]
START = _words("new episode, new dialogue, new dialog, new conversation")
TURN = _words("turn, turn id, turn no, turn number, turn index, utterance id, utterance idx, order, σειρά")
LANGUAGE = _words("lang, language, γλώσσα")
SYSTEM = _words("system, system prompt")
USER = _words("user, human, customer, client, χρήστης, πελάτης, kunde, cliente, usuario, пользователь, клиент, 用户")
ASSISTANT = _words("assistant, bot, chatbot, gpt, chatgpt, agent, βοηθός, asistente, assistent, бот, 助手, 客服")
