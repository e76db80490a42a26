"""What is masked, and what only looks as if it should be."""

import json
import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from provtrace.schema.masking import mask, mask_id, mask_message, mask_rejected, stored_spellings

TOKEN = "aB3dE5fG7hI9jK1lM3nO5pQ7rS9tU1vW3x"

# «These» are the secrets.
IDS = [
    "postgres://bob:«hunter2»@h",
    "postgres://bob:«hun/ter2»@h/shop",
    "postgres://bob:«hun@ter2»@h/shop",
    "postgres://bob:«hun#ter2»@h/shop",
    "postgres://bob:«hun?ter2»@h/shop",
    "postgres://bob:«h@un#ter2»@h/shop",
    "postgres://bob:«h@un/ter2»@db.example/shop",
    "postgres://bob:«2024/hunter2»@db:5432/shop",
    "postgres://bob@server:«hunter2»@h/shop",
    "postgres://bob:«12345»@h/shop",
    "postgres://bob:«hun/ter2»@10.0.0.7/shop",
    "redis://:«hunter2»@h:6379/0",
    "mongodb://bob:«hunter2»@h1:27017,h2:27017/shop",
    "amqp://bob:«hunter2»@[::1]/a@b",
    "s3://key:«hun/ter+2»@bucket/mail/ann@example.org/inbox",
    "https://bob:«hunter2»@h/model@v2?to=ann@example.org",
    "https://x-access-token:«hunter2»@h/repository",
    f"https://«ghp_{TOKEN}»@h/repository",
    "https://h/a?day=1&token=«hunter2»&page_token=2f#top",
    "https://h/a?api_key=«hun/ter2»",
    "https://h/a#access_token=«hunter2»&state=1",
    "https://h/a?X-Amz-Credential=«hunter2%2Fs3»&X-Amz-Expires=60&X-Amz-Signature=«hunter2»",
    "https://h/a?sv=2020&sig=«hunter2%3D»",
    "jdbc:postgresql://h:5432/shop?user=ann@example.org&password=«hunter2»&ssl=true",
    "jdbc:sqlserver://h:1433;user=ann@corp;password=«hun ter2»;database=shop",
    "jdbc:db2://h:50000/shop:user=ann;password=«hunter2»;",
    "jdbc:teradata://h/user=ann,password=«hunter2»,database=shop",
    "jdbc:mysql://bob:«hunter2»@h:3306/shop",
    "jdbc:mysql://address=(host=h)(password=«hunter2»)/shop",
    "host=h password=«hun&ter2» user=ann",
    'postgres://bob:«hun"ter2»@h/shop',
    f"https://h/a?key=«AIza{TOKEN}»",
    "jdbc:oracle:thin:scott/«hunter2»@orcl",
    "scott/«hunter2»@//h:1521/shop",
    "scott/«hunter2»@h:1521/shop",
    "Driver={SQL};Server=h;Uid=ann;Pwd=«{hun;ter2}»;Database=shop",
    "Password=«hunter2»;Data Source=h",
    "host=h password=«'hun ter2'» dbname=shop",
    "AccountName=a;AccountKey=«hun/ter2==»;EndpointSuffix=example.org",
    "Endpoint=sb://h/;SharedAccessKeyName=root;SharedAccessKey=«hunter2=»",
    "bob:«hunter2»@tcp(h:3306)/shop",
]
HARMLESS_IDS = [
    "pg://db/public.hf_trades_minute_bars",
    "sk-learn-pipeline-for-the-first-run",
    "https://host:8080/a@b",
    "https://host:8080?to=ann@example.org",
    "postgres://db:5432/shop.orders@v2",
    "postgres://db:5432/users@eu.example/a",
    "bigquery://project:dataset/orders@1700000000",
    "kafka://h1:9092,h2:9092/orders@3",
    "https://bob:@h/a@b",
    "abfss://a-container-with-a-long-name-2@account.example/a",
    "git+ssh://git@host:owner/repository.git@v1",
    "docker://ubuntu:22.04@sha256:9f2c",
    "file://C:/Users/ann@corp/a",
    "owner/model@main",
    "mailto:ann@example.org",
    "s3://lake/token=ETH/day=1",
    "https://h/a?pass=2&max_tokens=5&tokenizer=bpe&key=orders&nextToken=2f",
]
COMMANDS = [
    "login --password «hunter2»",
    "login --db-password=«'two hunter2 words'»",
    "env PGPASSWORD=«hunter2» AWS_SECRET_ACCESS_KEY=«hunter2» MYSQL_PWD=«hunter2» psql",
    "java -Ddb.password=«hunter2» -jar a.jar",
    "curl -H 'Authorization: «Basic hunter2»' -H 'X-Api-Key: «hunter2»' -u me:«hunter2» https://h",
    "curl --proxy-user me:«hunter2» -U me:«hunter2» --user=me:«hunter2» -ume:«hunter2»",
    "curl -H 'Cookie: «a=hunter2; b=hunter2»' -b '«a=hunter2; b=hunter2»' https://h",
    "curl -x me:«hunter2»@proxy:3128",
    """curl -d '{"accessToken": "«two hunter2 words»", "n": 1}'""",
    "mysql -u root -p«hunter2» shop",
    "/usr/bin/mysqladmin -p«hunter2» status",
    "redis-cli -h h -a «hunter2» ping",
    "redis-cli AUTH «hunter2»",
    "aws configure set aws_secret_access_key «hunter2»",
    "mongosh -u ann -p «hunter2»",
    "sqlcmd -U sa -P «hunter2»",
    "ldapsearch -w «hunter2»",
    "smbclient -U ann%«hunter2» //h/share",
    "sqlplus -s scott/«hunter2»@orcl @reports/a.sql",
    "sqlplus scott/«hunter2»",
    "python load.py app/«hunter2»@PRODDB owner/model@main owner/my-repo@fix a/b@v4 val/recall@k",
    "expdp userid=scott/«hunter2»@orcl dumpfile=a/b",
    "sshpass -p «hunter2» ssh -p 22 host",
    "docker login -u ann -p «hunter2» registry",
    "keytool -storepass «hunter2»",
    "openssl rsa -passin pass:«hunter2»",
    f"upload «hf_{TOKEN}» «sk-{TOKEN}» «AKIA0123456789ABCDEF» «eyJhbGciOiJIUzI1NiJ9.e30abc.hunter2»",
]
HARMLESS_COMMANDS = [
    "train --max-tokens 512 --tokenizer bpe --password-file pw.txt --key id token_count=5 high_pass=0.1",
    "train --eos-token '</s>' --pass 2 --signature dilepton --auth kerberos",
    "mkdir -p out",
    "ssh -p 22 git@host:repo https://host:8080/a@b",
    "sshpass -f file ssh -p 22 host",
    "docker run -u 1000:1000 --user www:www --name mysql -p3306:3306 image",
    "mysql -p shop",
    "rsync -u host:data .",
    "fetch --no-token data --verbose",
    "env PWD=/home/ann TOKEN=$TOKEN run",
]
TEXTS = [
    "no route to amqp://me:«hunter2»@host, giving up",
    "connect(user='ann', password=«'hunter2'»)",
    "{'user': 'ann', 'password': «'hunter2'»}",
    "[db]\npassword = «hunter2»\nport = 5",
    "GET /\r\nCookie: «a=hunter2; b=hunter2»\r\nAccept: all",
    "<db><password>«hunter2»</password></db>",
    "CREATE USER ann IDENTIFIED BY «'hunter2'»",
    "mysql \\\n  --password \\\n  «hunter2» shop",
    "Command '['curl', '--password', '«hunter2»', '-u', 'me:«hunter2»']' returned 1",
    "machine h login ann password «hunter2»",
    "dsn=scott/«hunter2»@orcl",
    "ssh host \"sh -c 'mysql -p«hunter2»'\"",
    'sent {"pass\\u0077ord": "«hunter2»"} twice',
    '{"env": [{"name": "DB_PASSWORD", "value": "«hunter2»"}]}',
    "-----BEGIN RSA PRIVATE KEY-----«\nhunter2\n»-----END RSA PRIVATE KEY-----",
]
HARMLESS_TEXTS = [
    "SELECT session_token::text FROM a JOIN b ON a.session_token = b.session_token WHERE token = ?",
    "the Bearer certificates are identified by their number",
    "mysql shop; tar -pxf a.tar",
]
VALUES = [
    {"password": "«hunter2»", "dbPass": "«hunter2»", "X-Api-Key": "«hunter2»", "port": 5},
    {"env": [{"name": "DB_PASSWORD", "value": "«hunter2»"}, {"name": "PORT", "value": "5"}]},
    {"env": [{"Value": "«hunter2»", "Key": "api_token"}]},
    {"env": ["DB_PASSWORD=«two hunter2; words»", "PORT=5"]},
    {"headers": [["Authorization", "«Basic hunter2»"], ["Accept", "all"]]},
    {"headers": {"Cookie": "«a=hunter2; b=hunter2»"}},
    {"dsn": "scott/«hunter2»@orcl", "model": "owner/model@main"},
    {"postgres://bob:«hunter2»@h": 3},
    {"command": ["redis-cli", "-p", 6379, "-a", "«hunter2»"]},
    {"fields": {"password": "«hunter2»"}},
]
HARMLESS_VALUES = [
    {"max_tokens": 5, "tokenizer": "bpe", "pad_token": "<pad>", "cost_per_token": 0.002, "token": [1, 2]},
    {"pass": 2, "high_pass": "1 Hz", "sig": [0.1], "signature": "dilepton", "auth": {"method": "none"}},
    {"password": "", "secret": True, "token": None, "credentials": {}},
    {"schema": {"fields": [{"name": "session_token", "type": "VARCHAR"}]}},
    {"columnLineage": {"fields": {"session_token": {"inputFields": [{"field": "session_token"}]}}}},
    {"columnMetrics": {"password": {"nullCount": 0}}},
    {"columns": [["session_token", "VARCHAR"]], "keep": ["session_token", "user_id"]},
]


def plain_and_masked(marked):
    parts = json.dumps(marked, ensure_ascii=False).replace("»", "«").split("«")
    masked = ["***" if place % 2 else part for place, part in enumerate(parts)]
    return json.loads("".join(parts)), json.loads("".join(masked))


@pytest.mark.parametrize("marked", IDS + HARMLESS_IDS)
def test_an_id_loses_its_credential_and_nothing_else(marked):
    id, masked = plain_and_masked(marked)
    assert mask_id(id) == mask_id(masked) == masked
    assert mask({"source": id, "sources": [id]}) == {"source": masked, "sources": [masked]}
    assert masked in stored_spellings(id)


@pytest.mark.parametrize("id", [f"hf_{TOKEN}", f"sk-{TOKEN}", "token=ETH/day=1", "secret: a", "mysql -prod"])
def test_no_guess_changes_an_id(id):
    body = json.dumps(
        {"Inputs": [id, {"id": id, "uri": id}], "output": json.dumps([id]), "agent": id}
    ).encode()
    assert mask_message(body, ()) == body


@pytest.mark.parametrize("marked", COMMANDS + HARMLESS_COMMANDS)
def test_commands_as_words_and_as_scripts(marked):
    command, masked = plain_and_masked(marked)
    assert mask(shlex.split(command)) == shlex.split(masked)
    assert mask(["sh", "-c", command]) == ["sh", "-c", masked]
    assert mask(masked) == masked


@pytest.mark.parametrize("marked", TEXTS + HARMLESS_TEXTS + VALUES + HARMLESS_VALUES, ids=str)
def test_text_and_values(marked):
    value, masked = plain_and_masked(marked)
    assert mask(value) == mask(masked) == masked
    assert json.loads(mask(json.dumps(value))) == masked


def test_whatever_a_secret_name_holds_is_masked_whole():
    value = {"password": 1234, "credentials": {"user": "ann", "pin": [1]}, "auth": ["ann", "hunter2"]}
    assert mask(value) == dict.fromkeys(value, "***")


def test_names_can_be_exempt():
    value = {
        "Stop-Secret": "a",
        "model.unit_token": "b",
        "run": ["--unit-token", "c", "https://h?unit_token=d"],
    }
    assert mask(value | {"password": "e"}, ("*_token", "stop_secret")) == value | {"password": "***"}


@pytest.mark.parametrize(
    "body",
    [
        b'{"password": "hunter2", "input": ',
        b'{"password": "hunter2',
        b'{"password": hunter2}',
        b'{"input": "postgres://bob:hunter2',
        b'{"input": "postgres:\\/\\/bob:hunter2\\u0040h",}',
        b'{"a": "stray" quote", "password": "hunter2"}',
        b'{"name": "caf\xe9", "command": ["mysql", "-phunter2"]}',
        b'{"x": "\\ud800 password=hunter2"}',
        b"{'password': 'hunter2'}",
        b'{password: "hunter2"}',
        b"user=ann&password=hunter2",
        b"]}" + b"[" * 10_000 + b'{"password": "hunter2"}',
        '{"password": "hunter2"}'.encode("utf-16"),
    ],
    ids=lambda body: repr(body[:40]),
)
def test_a_broken_body_is_masked_all_the_same(body):
    masked = mask_rejected(body, ())
    assert b"hunter2" not in masked.replace(b"\0", b"")
    assert mask_rejected(masked, ()) == masked


SAMPLES = [plain_and_masked(marked)[0] for marked in IDS + COMMANDS + TEXTS + HARMLESS_IDS + HARMLESS_TEXTS]
PIECES = st.sampled_from([piece for text in SAMPLES for piece in text.split()] + list("\"'\\/@:;&=,[]{} \n"))
TEXT = st.lists(PIECES, max_size=5).map("".join) | st.lists(PIECES, max_size=5).map(" ".join)


@settings(max_examples=500)
@given(st.lists(TEXT, max_size=3), TEXT, TEXT)
def test_masking_twice_changes_nothing_more(words, key, id):
    once = mask_message(json.dumps({"input": id, "command": words, "attributes": {key: id}}).encode(), ())
    assert json.loads(once)["input"] == mask_id(id) or id.startswith("[")
    assert mask_message(once, ()) == once
