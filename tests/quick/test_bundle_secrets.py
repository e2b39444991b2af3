"""The ways in which people write secrets, and the healthy code that looks like them."""

import ast
import base64
import dataclasses
import html
import json
import random
import string
import textwrap
import zipfile
from urllib.parse import quote

import pytest

from grids import archive, lock, recorded_run
from support import ROOT, SAMPLES
from tfmatrix.bundle.packing import pack
from tfmatrix.bundle.secret_search import SecretSearch
from tfmatrix.util.files import write_atomic

_draws = random.Random(16)


def noise(length, alphabet=string.ascii_letters + string.digits):
    return "".join(_draws.choices(alphabet, k=length))


VALUES = {"$W": "Blue7-giraffe", "$H": noise(40, "0123456789abcdef"), "$R": noise(32), "$P": "sunshinedog"}
"""A password that a person made up, a hexadecimal key, a random key, and a password of letters alone."""


def written(form):
    """The form with its value filled in, and that value."""
    (mark,) = {mark for mark in VALUES if mark in form}
    return textwrap.dedent(form).replace(mark, VALUES[mark]), VALUES[mark]


def packed(folder, script="pass", entry="fit.py", files=None, log="", **options):
    """The text of each file of the bundle."""
    run = recorded_run(folder / "run", script, entry, "notebook" if entry.endswith("ipynb") else "script", **options)
    plan = run.plan()
    scenario = dataclasses.replace(plan.scenarios["fit"], folder=str(folder / "project"))
    run.save_plan(dataclasses.replace(plan, scenarios={"fit": scenario}))
    for name, content in (files or {}).items():
        write_atomic(folder / "project" / name, content)
    write_atomic(run.folder / "cells/new/1/output.log", log)
    return contents_of(run, include=list(files or ()))


def contents_of(run, include=()):
    pack(run, run.folder / "report.zip", include)
    with zipfile.ZipFile(run.folder / "report.zip") as zipped:
        return {name: zipped.read(name).decode(errors="replace") for name in zipped.namelist()}


def assert_gone(value, files):
    assert [name for name, content in files.items() if value in name + content] == []


def found_in(name, text):
    search = SecretSearch()
    search.file(name, text)
    return search.found


PYTHON = [
    'Link = namedtuple("Link", "host user password table")\nlink = Link("db", "reader", "$P", "labels")',
    'class Link:\n    host: str\n    password: str\nlink = Link("db", "$P")',
    'class Link:\n    def __init__(self, host, password): pass\nlink = Link("db", "$P")',
    'def fetch(host, password, table): pass\nfetch("db", "$P", "labels")',
    'password: str = "$P"',
    'SECRET = b"$W"',
    'api_key = f"$W"',
    'API_TOKEN = """\n$W\n"""',
    'connect(host="db", passwd="$P")',
    'os.environ["KAGGLE_KEY"] = "$H"',
    'os.environ.setdefault("HF_TOKEN", "$W")',
    'os.environ.update({"DB_PASS": "$P"})',
    'pw = os.getenv("PW", "$P")',
    'x = os.environ.get("MLFLOW_TRACKING_PASSWORD") or 1; x = os.getenv("MLFLOW_TRACKING_PASSWORD", default="$P")',
    'token = os.environ.get("T") or "$W"',
    'wandb.login(key="$H")',
    'wandb.login("$H")',
    'K = "$H"\nwandb.login(key=K)',
    'user, password = "me", "$P"',
    'self.clientSecret = "$P"',
    'def f(user, password="$P"): pass',
    'def get_password():\n    return "$P"',
    'requests.get(url, auth=("me", "$P"))',
    'HTTPBasicAuth("me", "$P")',
    'smtp.login("me@example.org", "$P")',
    'headers = {"Authorization": "Bearer $W"}',
    'headers = {"X-Api-Key": "$W"}',
    'parser.add_argument("-k", "--api-key", default="$P", help="the key")',
    'flags.DEFINE_string("db_password", "$P", "The password")',
    'subprocess.run(["tool", "--password", "$P"])',
    'os.system("mysql -u root -p$W db")',
    'os.system("wandb login --relogin $H")',
    'engine("postgresql://me:$P@db/train")',
    'engine("Server=db;Uid=me;Pwd=$P;Encrypt=yes")',
    'get_file("a", "https://x.blob.core.windows.net/a?sv=2021&sig=$R")',
    'URL = f"https://api.example.org/{name}?access_token=$W&page=2"',
    'post("https://hooks.slack.com/services/T0000/B0000/$R")',
    'post("https://discord.com/api/webhooks/1234567/$R")',
    'Client("$R")',
    'KEYS = ["$H"]',
    'SECRET = SecretStr("$P")',
    'PASSWORD = "$P".encode()',
    'PASSWORD = ("abc"\n    "$P")',
    'PASSWORD = "abc" + "$P"',
    'CONFIG = json.loads(\'{"user": "me", "password": "$P"}\')',
    'CONFIG = """\ndb:\n  password: $P\n"""',
    "# the old password is $W",
    "# my wandb key: $H",
    '# password = "$P"',
    'if password == "$P": pass',
    'PEM = """-----BEGIN RSA PRIVATE KEY-----\n$R\n-----END RSA PRIVATE KEY-----"""',
]
NOTEBOOK = [
    "%env API_TOKEN=$P",
    "%env KAGGLE_KEY $H",
    "%set_env DB_PASSWORD $P",
    "!export WANDB_API_KEY=$H",
    "!wandb login $H",
    "!huggingface-cli login --token $W",
    '!echo \'{"username":"me","key":"$H"}\' > kaggle.json',
    "!git clone https://$H@github.com/a/b.git",
    '!ls\nfor x in y:\n    !ls\npassword: str = "$P"',
    '%%time\nlogin(password="$P")',
    "%%bash\nexport PGPASSWORD='$P'",
    "%%writefile conf.yaml\npassword: >-\n  $P",
    'print "Python 2"\npassword = "$P"',
]
FILES = [
    ("a.yaml", "db:\n  password: $P  # mine"),
    ("a.yaml", "secret: |\n  $P\n"),
    ("a.yaml", "env:\n  - name: API_TOKEN\n    value: $P"),
    ("a.yaml", "wandb:\n  key: $W"),
    ("a.yaml", "api_keys:\n  openai: $H"),
    ("a.json", '{"auth": {"accessToken":\n "$P"}}'),
    ("a.toml", "password = '''\n$P'''"),
    ("a.ini", "[db]\npassword = $P and more"),
    (".env", "export SMTP_PASS=$P"),
    (".netrc", "machine api.wandb.ai\n  login user\n  password $P"),
    ("token.txt", "$H\n"),
    ("a.sh", "curl -u me:$P https://example.org"),
    ("a.sh", "curl -H 'Authorization: Token $H' https://example.org"),
    ("a.sh", "sshpass -p '$P' scp a b:"),
    ("a.sh", "echo $P | docker login -u me --password-stdin"),
    ("a.sh", "tool --password \\\n  $P"),
    ("a.sh", 'T="${API_TOKEN:-$P}"'),
    ("a.sh", "aws configure set aws_secret_access_key $W"),
    ("a.cc", 'const char* kApiKey = "$P";'),
    ("a.xml", "<password>$P</password>"),
    ("Dockerfile", "ENV DB_PASSWORD $P"),
]


@pytest.mark.parametrize("form", PYTHON)
def test_a_secret_in_python_goes_from_the_script_and_the_log_and_leaves_valid_code(tmp_path, form):
    script, value = written(form)
    files = packed(tmp_path, script, log=f"printed {value}.")
    assert_gone(value, files)
    ast.parse(files["scripts/fit/fit.py"])
    assert files["scripts/fit/fit.py"].count("\n") == script.count("\n")


@pytest.mark.parametrize("form", NOTEBOOK)
def test_a_secret_in_a_notebook_is_removed(tmp_path, form):
    source, value = written(form)
    notebook = json.dumps({"cells": [{"cell_type": "code", "source": source}]})
    assert_gone(value, packed(tmp_path, notebook, "fit.ipynb", log=value))


@pytest.mark.parametrize(("name", "form"), FILES)
def test_a_secret_in_a_projects_file_is_removed(tmp_path, name, form):
    content, value = written(form)
    files = packed(tmp_path, files={name: content})
    assert f"scripts/fit/{name}" in files
    assert_gone(value, files)


@pytest.mark.parametrize(
    "options",
    [
        {"args": ("--hf-token=$W",)},
        {"args": ("db.password=$P",)},
        {"args": ("-w", "$P")},
        {"args": ("--config", '{"secret": "$P"}')},
        {"setup": "API_TOKEN=$P make && pip install -i https://me:$P@index.example/simple x"},
        {"axes": {"env.KAGGLE_KEY": "$H"}},
        {"axes": {"env.DATABASE_URL": "mysql://me:$P@db/x"}},
        {"axes": {"param.password": "$P"}},
        {"log": "GET https://example.org/a?api_key=$W failed"},
        {"log": "CalledProcessError: Command '['curl', '-u', 'me:$P', 'https://example.org']' returned 22."},
        {"log": "CalledProcessError: Command '['sshpass', '-p', '$P', 'scp', 'a', 'b:']' returned 1."},
        {"log": "CalledProcessError: Command '['mysql', '-u', 'me', '-p$P', 'labels']' returned 1."},
        {"log": "environ({'LANG': 'C', 'MY_SECRET': '$P'})"},
    ],
)
def test_a_secret_in_the_command_or_the_log_is_removed(tmp_path, options):
    text, value = written(json.dumps(options))
    assert_gone(value, packed(tmp_path, 'parser.add_argument("-w", "--password")', **json.loads(text)))


def test_the_scanners_rules_find_a_token_that_has_no_name():
    token = "dapi" + noise(32, "0123456789abcdef")
    assert "databricks" in found_in("notes.txt", f"see {token} ")[token].sort.lower()


MULTIPLYING_ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("a.yaml", f"password: $W\n{MULTIPLYING_ALIASES}"),
        ("a.yaml", "password: $W\nb: " + "[" * 600 + "]" * 600),
        ("a.json", '{"password": "$W", "b": ' + '{"b": ' * 600 + "1" + "}" * 601),
        ("a.toml", 'password = "$W"\n' + "b." * 600 + "b = 1"),
    ],
    ids=["aliases", "yaml", "json", "toml"],
)
def test_a_file_that_nests_too_deeply_is_still_searched(name, form):
    text, value = written(form)
    assert value in found_in(name, text)


def test_a_secret_goes_in_every_spelling(tmp_path):
    password = 'Zebra&"Quartz/<77>é'
    key = VALUES["$R"]
    spellings = [quote(password, safe=""), json.dumps(password), html.escape(password), repr(password.encode())]
    spellings += [base64.b64encode(password.encode()).decode(), f"{key[:14]}...", f"{key[:28]}\n    {key[28:]}"]
    files = packed(tmp_path, f"password = {password!r}\nkey = {key!r}", log="\n".join(spellings))
    for piece in ("Zebra", "Quartz", spellings[4][:12], key[:8], key[28:]):
        assert_gone(piece, files)


def test_a_secret_goes_from_the_name_of_a_file(tmp_path):
    files = packed(tmp_path, 'API_KEY = "Blue7giraffe"', files={"cache/Blue7giraffe.txt": "a b"})
    assert_gone("Blue7giraffe", files)
    assert "scripts/fit/cache/REDACTED.txt" in files


def test_a_password_that_is_an_ordinary_word_goes_only_where_it_is_the_password(tmp_path):
    files = packed(tmp_path, 'import keras\nconnect(password="keras")\nkeras.Model()', args=("--password", "abc"))
    assert files["scripts/fit/fit.py"] == 'import keras\nconnect(password="REDACTED")\nkeras.Model()'
    assert json.loads(files["run.json"])["matrix"]["options"]["args"] == ["--password", "REDACTED"]


def test_a_locks_addresses_lose_their_credentials(tmp_path):
    run = recorded_run(tmp_path)
    private = dataclasses.replace(archive("mine", "1"), url="https://me:pw77@index.example/mine.whl?sig=abc77")
    run.save_lock("new", lock(private))
    files = contents_of(run)
    assert_gone("pw77", files)
    assert_gone("abc77", files)
    assert "https://index.example/mine.whl" in files["environments/new/Dockerfile"]


def test_a_binary_file_with_a_secret_is_left_out_and_another_is_packed_whole(tmp_path):
    binaries = {"state.pkl": b"\0\x80Blue7giraffe\0", "ids.npy": b"\0\1\2"}
    files = packed(tmp_path, 'API_KEY = "Blue7giraffe"', files=binaries)
    assert "state.pkl is not packed" in files["MANIFEST.txt"]
    assert files["scripts/fit/ids.npy"] == "\0\1\2"
    assert_gone("Blue7giraffe", files)


def test_the_manifest_gives_the_sort_and_the_place_of_each_removal(tmp_path):
    files = packed(tmp_path, '\n\nDB_PASSWORD = "sunshinedog"', log="one\nsunshinedog")
    assert "  the value of DB_PASSWORD: scripts/fit/fit.py:3, cells/new/1/output.log:2\n" in files["MANIFEST.txt"]


HEALTHY = f"""
tokenizer = AutoTokenizer.from_pretrained("bert_en_uncased_L-12_H-768_A-12", pad_token="[PAD]", use_auth_token=True)
layer = TextVectorization(max_tokens=20000, oov_token="<OOV>", mask_token="", start_token="startseq")
EOS_TOKEN = "endoftext"
UNK_TOKEN = "unk0"
token = "hello"
tokens = ["the", "1990s", "password", "secret"]
token_pattern = r"(?u)\\b\\w\\w+\\b"
column = numeric_column(key="input_ids")
key = "conv2d_1/kernel:0"
signature_key = "serving_default"
cache_key = "resnet50_224x224_fold3"
key = jax.random.PRNGKey(12345678)
path = get_file("a.tgz", origin="https://example.org/a.tgz", file_hash="{noise(64, "0123456789abcdef")}")
weights = load(revision="{VALUES["$H"]}")
gdown.download("https://drive.google.com/uc?id={noise(33)}")
setup(author="Ada Lovelace", keywords="machine-learning")
ALPHABET = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
model = "EfficientNetV2B0FeatureExtractor224"
password = getpass("Password: ")
api_key = os.environ["OPENAI_API_KEY"]
hf_token = os.environ.get("HF_TOKEN", "")
secret = client.get_secret("training-bucket")
token_file = "token.txt"
os.environ["TOKENIZERS_PARALLELISM"] = "false"
os.environ["GOOGLE_APPLICATION_CREDENTIALS"] = "/keys/service.json"
forward_pass = "training"
vocabulary = {{"password": 2034, "token": 19204}}
parser.add_argument("--password", help="The password of the database", type=str)
headers = {{"Authorization": f"Bearer {{api_key}}"}}
# The key is to pass each token through the model.
"""
HEALTHY_LOG = """
Key conv2d_1/kernel not found in checkpoint
    connect(password=args.password, token=next_token)
Invalid password: try again
Local rendezvous recv item cancelled. Key hash: 1234567890123456789
Exit code: 137
"""


def test_healthy_code_and_logs_are_left_as_they_are(tmp_path):
    settings = "max_tokens: 20000\npad_token: '[PAD]'\nsort_key: val_loss\npassword: ${DB_PASSWORD}\n"
    files = packed(tmp_path, HEALTHY, files={"a.yaml": settings}, log=HEALTHY_LOG)
    assert files["scripts/fit/fit.py"] == HEALTHY
    assert files["scripts/fit/a.yaml"] == settings
    assert files["cells/new/1/output.log"] == HEALTHY_LOG


def test_no_ordinary_script_is_thought_to_hold_a_secret():
    scripts = [*ROOT.glob("tests/corpus/**/*.py"), *ROOT.glob("scenarios/*.py"), *SAMPLES.glob("*.py")]
    assert len(scripts) > 100
    for path in scripts:
        assert found_in(path.name, path.read_text()) == {}, path


@pytest.mark.parametrize(
    "note", ["Dashboard login: ml / $W", "**Credentials:** `ml@lab.example` / `$W`", "creds: ml:$W"]
)
def test_a_password_beside_its_user_in_a_note_is_removed(tmp_path, note):
    source, value = written(note)
    notebook = json.dumps(
        {"cells": [{"cell_type": "markdown", "source": source}, {"cell_type": "code", "source": "1"}]}
    )
    assert_gone(value, packed(tmp_path, notebook, "fit.ipynb"))


@pytest.mark.parametrize("command", ["NEXUS_PASS=$P make data", "export NEXUS_PASS=$P; make data"])
def test_the_rest_of_a_command_stays_when_its_secret_goes(tmp_path, command):
    setup, value = written(command)
    files = packed(tmp_path, "pass", setup=setup)
    assert_gone(value, files)
    assert setup.replace(value, "REDACTED") in files["run.json"]


def test_a_file_of_credentials_keeps_the_names_of_its_settings():
    search = SecretSearch()
    search.file_of_credentials(".env", f"BATCH=32\nAZURE_OPENAI_KEY={VALUES['$H']}\n")
    assert list(search.found) == [VALUES["$H"]]
