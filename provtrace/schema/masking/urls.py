"""Finds the password in a URL, even if it has an unescaped `/`, `@` or `#`, or the path has an `@` too."""

import re
from collections.abc import Iterator

from provtrace.schema.masking.edits import Edit

HOST_AND_PORT = r"(?:[A-Za-z][\w.-]*+|\d++\.\d++\.\d++\.\d++):\d{2,5}\b"

_AFTER_SCHEME = r"""(?<!file)://((?:[^\s":]++|:(?!//)|"(?=\w))*+)"""
_USER = r"[^/?#;=:\[]*+:"
_PORT_AND_MORE = r"\d{1,5}(?:[/']|[?;&][\w.-]++=|,[\w.-]++:\d)"
_USUAL_PORT = r"(?:543[23]|3306|1433|27017|6379|567[12])/"
_VERSION = r"@v?\d++(?:\.\d++){0,2}+(?![\w.:-])"
_HOST = r"[^@/?#;,']*+(?![@#])|[\w-]++[.:][\w.:-]*+#"
_BARE_HOST = r"[\w-]*+[/?;,]"
# In these URLs the path is just a name, so a host that seems to be in the path is the real host.
_SERVER_SCHEME = r"(?:postgres(?:ql)?|mysql|mariadb|mssql|mongodb|rediss?|amqps?)(?:\+\w+)?$"
_SERVER = rf"{HOST_AND_PORT}|(?:[\w-]++\.)++[A-Za-z]++/"
_TOKEN_AS_USER = r"(?=[\w-]*\d|gh._|glpat-|hf_)[\w-]{20,}+(?=(?::(?:x-oauth-basic|\*\*\*)?)?@)"


def url_passwords(text: str) -> Iterator[Edit]:
    for url in re.finditer(_AFTER_SCHEME, text):
        rest, offset = url[1], url.start(1)
        scheme = text[max(url.start() - 30, 0) : url.start()].lower()
        # Other schemes put long names there, as `abfss://container@account` does.
        if scheme.endswith(("http", "https")) and (token := re.match(_TOKEN_AS_USER, rest)):
            yield Edit(offset, offset + token.end())
        if (user := re.match(_USER, rest)) and (
            end := _end_of_password(scheme, rest, user.end())
        ) > user.end():
            yield Edit(offset + user.end(), offset + end)


def _end_of_password(scheme: str, rest: str, start: int) -> int:
    """The position of the `@` before the host, or zero if there is no password."""

    def follows(pattern: str, place: int) -> bool:
        return re.compile(pattern).match(rest, place) is not None

    signs = [sign.start() for sign in re.compile("@(?!sha256:)").finditer(rest, start)]
    if not signs:
        return 0
    is_past_a_slash = "/" in rest[start : signs[0]]
    # As in git@host:owner/repository@tag, project:dataset/table@1700000000 and db:5432/table@link.
    if is_past_a_slash and (
        "@" in rest[:start] or follows(_VERSION, signs[0]) or follows(_USUAL_PORT, start)
    ):
        return 0
    if follows(_PORT_AND_MORE, start):
        end = 0
    else:
        end = next((sign for sign in signs if follows(_HOST, sign + 1)), signs[-1])
        if not follows(_BARE_HOST, end + 1):
            return end
    if re.search(_SERVER_SCHEME, scheme):  # what seemed a port or a host may be part of the password
        server = next((sign for sign in signs if follows(_SERVER, sign + 1)), 0)
        if server > end and "=" not in rest[max(start, end) : server]:
            return server
    return end
