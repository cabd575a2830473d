"""The pages whose examples the tests run."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
LANGUAGES = {
    "README.md": "python",
    "docs/arrays.md": "python",
    "docs/graphs.md": "python|sh",
    "docs/generation.md": "python",
    "docs/lines.md": "python",
    "docs/library.md": "python|sh",
    "docs/extending.md": "python|sh",
}
RUN = list(LANGUAGES)


def blocks(file, name):
    """The language and the code of each example in this version of the page."""
    return re.findall(rf"```({LANGUAGES[name]})\n(.*?)```", file.read_text(), re.S)
