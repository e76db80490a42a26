"""The headers that system logs have."""

import json

import pytest

from provtrace.errors import BadFile
from tests.test_import import left_out, messages

SENT = 'provenance {"output": "a: b"}'
NOON = "2026-03-01T12:00:00"


def journal(**fields):
    return json.dumps({"__REALTIME_TIMESTAMP": "1772366400000000", "_HOSTNAME": "h", "_PID": "7", **fields})


@pytest.mark.parametrize(
    ("line", "sender", "time"),
    [
        (f"{NOON}.5+01:00 h fit[7]: {SENT}#000", "fit.h-7", f"{NOON}.5+01:00"),
        (f"{NOON}+0100 h fit[7]: {SENT}", "fit.h-7", f"{NOON}+0100"),
        (f"Sun 2026-03-01 12:00:00 UTC h fit[7]: {SENT}", "fit.h-7", f"{NOON}Z"),
        (f"Sun 2026-03-01 12:00:00 IST h fit[7]: {SENT}", "fit.h-7", None),
        (f"1772366400.000001 h fit[7]: {SENT}", "fit.h-7", "1772366400.000001"),
        (f"[   12.345678] h fit[7]: {SENT}", "fit.h-7", None),
        (f"[   12.345678 <    0.000100 >] h fit[7]: {SENT}", "fit.h-7", None),
        (f"févr. 01 12:00:00 h fit[7]: {SENT}", "fit.h-7", None),
        (f"Mar  1 12:00:00 h user.notice fit[7]: {SENT}", "fit.h-7", None),
        (f"Mar  1 12:00:00 <user.notice> h fit[7]: {SENT}", "fit.h-7", None),
        (f"Mar  1 12:00:00 h fit[7] <Notice>: {SENT}", "fit.h-7", None),
        (f"Mar  1 12:00:00 h fit[7]: [ID 702911 user.notice] {SENT}", "fit.h-7", None),
        (f"Mar  1 12:00:00 h My Fit[7]: {SENT}", "My Fit.h-7", None),
        (f"Mar  1 12:00:00 fe80::1 fit[7] {SENT}", "fit.fe80::1-7", None),
        (f"Sun Mar  1 12:00:00 2026 user.notice fit: {SENT}", "fit.unknown", "2026-3-1T12:00:00"),
        (f"<14>Mar  1 2026 12:00:00 h fit: {SENT}", "fit.h", "2026-3-1T12:00:00"),
        (f"Mar  1 12:00:00 h fit.1.{SENT}", "fit.1", None),
        ('Mar  1 12:00:00 h provenance: {"output": "a: b"}', "syslog.h", None),
        (f"<14>fit: INFO:root:{SENT}\0", "fit.unknown", None),
        (f"<14>h fit[7]: {SENT}", "fit.h-7", None),
        (f"<14>{SENT}", "syslog.unknown", None),
        (f"fit.1.{SENT}", "fit.1", None),
        (journal(MESSAGE=[*SENT.encode(), 0], _COMM=[*b"fit"]), "fit.h-7", "1772366400.000000"),
        ("\x1e" + journal(MESSAGE=[SENT, SENT], _COMM="fit"), "fit.h-7", "1772366400.000000"),
        (journal(MESSAGE=SENT[11:], SYSLOG_IDENTIFIER="fit.1.provenance"), "fit.1", "1772366400.000000"),
    ],
)
def test_headers(line, sender, time):
    (message,) = messages(line)
    assert message.routing_key == f"{sender}.provenance"
    assert json.loads(message.body) == {"output": "a: b"} | ({"timestamp": time} if time else {})


@pytest.mark.parametrize(
    ("text", "advice"), [("[5.1K blob data]", "journalctl --all"), (f"step 3 {SENT}", "must start")]
)
def test_what_may_be_a_message_is_rejected_and_not_passed_over(text, advice):
    (rejected,) = messages(f"Mar  1 12:00:00 h fit[7]: {text}")
    assert advice in rejected.reason


def test_a_template_with_a_step_named_provenance_is_no_log():
    (facts,) = messages("template: t\nsteps:\n  provenance: {service: a}")
    assert facts.nodes[0].id == "t"


def test_other_lines_are_counted():
    text = f"-- Boot 1 --\nMar  1 12:00:00 h fit: {SENT}\nMar  1 12:00:00 h cron[1]: started"
    assert [each.place for each in left_out(text)] == ["f:1", "f:3"]


@pytest.mark.parametrize(
    "text", ["__CURSOR=s=1\nMESSAGE=hello\n", json.dumps(json.loads(journal(MESSAGE="")), indent=1) * 2]
)
def test_entries_of_several_lines_are_refused_with_the_way_forward(text):
    with pytest.raises(BadFile, match="journalctl --all -o json"):
        messages(text)
