"""Changes to an input that mostly keep it well-formed, so that it gets past the first check."""

import json

WORDS = [
    *(b"user", b"default", b"on", b"off", b"nopass", b"reset", b"resetkeys", b"resetchannels", b"clearselectors"),
    *(b"~*", b"%R~*", b"%W~*", b"%RW~a", b"&*", b"&a", b"+@all", b"-@all", b"+get", b"-config|set", b"db=0,1"),
    *(b"(", b")", b"()", b">secret", b"<secret", b"#" + b"a" * 64, b"include", b"dir", b"save", b"aclfile"),
    *(b"sentinel", b"monitor", b"mymaster", b"*", b"[b-a]", b"**", b"00", b"9" * 5000, b"-1", b"1gb", b"10%", b"yes"),
    *(b'"', b"'", b'""', b'"\\x00"', b"\\", b"\n", b"\r\n", b"\t", b"\f", b"\0", b"\xff", b"\xef\xbb\xbf"),
    *("\u212a".encode(), "\u017f".encode(), "\u0663".encode(), "\u00a0".encode()),
]
DEEP = "a list in 900 lists"
VALUES = [
    *(None, True, False, 0, -1, 1.5, 2**70, float("nan"), "", " ", "x", "a\nb", "\0", "\ud800", "\udcff", "\u00e9"),
    *([], [[]], [{}], [None], ["x"], {}, {"x": {}}, {"server": []}, {"server": "x"}, DEEP),
    *("added", "ready", "switched", "fleet", "intermediate", "outside", "ca_passphrase", "2026-01-31T12:00:00Z"),
]


def mutate_text(data, random):
    words = data.split(b" ")
    for _ in range(random.randint(1, 3)):
        place, word = random.randrange(len(words)), random.choice(random.choice([WORDS, WORDS, words]))
        before = words[place]
        choices = [[word], [word, before], [before + word], [word + before], [before[: len(before) // 2]]]
        words[place : place + 1] = random.choice([*choices, [before] * 40])
    return b" ".join(words)


def mutate_json(data, random):
    """Replace, remove, repeat or swap one value of a document, or edit one of its texts."""
    try:
        return _mutate_value(json.loads(data), random)
    except (ValueError, IndexError, RecursionError):
        return mutate_text(data, random)


def _mutate_value(document, random):
    places = list(_places(document))
    (holder, key), (other, other_key) = random.choice(places), random.choice(places)
    value, move = holder[key], random.randrange(7)
    if move == 0:
        del holder[key]
    elif move == 1:
        holder[key] = json.loads(json.dumps(other[other_key]))
    elif move == 2 and isinstance(holder, list):
        holder.append(value)
    elif move == 2:
        holder[random.choice([str(other_key), "\ud800", ""])] = random.choice([value, *VALUES])
    elif move == 3 and isinstance(value, str):
        place = random.randint(0, len(value))
        holder[key] = value[:place] + random.choice("ABQgw0/-\n\ud800") + value[place + 1 :]
    else:
        holder[key] = random.choice(VALUES)
    return json.dumps(document).replace(f'"{DEEP}"', "[" * 900 + "]" * 900).encode()


def _places(value):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from _places(value[key])
