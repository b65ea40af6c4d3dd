"""The arguments and options that several commands share."""

from typing import Annotated

from typer import Argument, Option

Data = Annotated[list[str], Argument(help="Files or folders in any format, hf:NAME, or - for standard input.")]
Format = Annotated[str | None, Option("--format", help="The format of DATA. Recognised from its content if not given.")]
Columns = Annotated[str | None, Option(help="A table's columns: question=NAME,answer=NAME or text=NAME,speaker=NAME.")]
Silence = Annotated[float | None, Option(help="The minutes of silence that end a dialogue in a chat or in subtitles.")]
KeepPrivate = Annotated[bool, Option("--keep-private", help="Keep a chat export's names, phone numbers and addresses.")]
Translator = Annotated[
    str | None, Option(help="Translates answers from other languages: opus, nllb, a name or a folder.")
]
Style = Annotated[str | None, Option(metavar="NAME", help="One of the styles that the bot was built with.")]
Address = Annotated[str | None, Option("--endpoint", help="An OpenAI-compatible address. Its key is in LALIA_API_KEY.")]
