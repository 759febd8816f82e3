"""The code in docs/c.md compiles as written, and its build line works."""

import shutil
import subprocess

import pytest

from tests.support.daemon import BIN, ROOT
from tests.support.docs import code_blocks

# What the page's fragments take as given.
PREAMBLE = """
#include <err.h>
#include <stdio.h>
#include <spiked.h>
extern spiked_client *client, *reader, *stepper;
extern spiked_ref network;
extern spiked_image frame;
extern spiked_change changes[2];
extern spiked_step_request request;
extern spiked_step_result result;
extern spiked_stream stream;
extern spiked_stream_data data;
extern uint64_t steps, file_bytes;
extern uint8_t *file;
double act_and_sense(const float *commands, spiked_image *frame);
void use(const void *what);
"""


def test_the_c_page_compiles():
    compiler, page = shutil.which("cc"), ROOT / "docs/c.md"
    if not compiler or not page.exists():
        pytest.skip("needs a C compiler and the checkout")
    blocks = code_blocks(page, "c")
    assert len(blocks) >= 5
    source = PREAMBLE + "".join(f"void block{k}(void) {{\n{block}}}\n" for k, block in enumerate(blocks))
    command = [
        compiler,
        "-std=c11",
        "-Wall",
        "-Werror",
        "-fsyntax-only",
        f"-I{ROOT}/client/c/include",
        "-xc",
        "-",
    ]
    done = subprocess.run(command, input=source, text=True, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr


def test_the_c_pages_build_line_works_from_a_checkout(ctl, tmp_path):
    if not (shutil.which("cc") and shutil.which("pkg-config")) or not (
        BIN == ROOT / "build/bin" and (ROOT / "dev").exists()
    ):
        pytest.skip("needs a C compiler, pkg-config and the checkout's plain build")
    (lines,) = code_blocks(ROOT / "docs/c.md", "sh")
    for folder in ("build", "client"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    env = {name: ctl.env[name] for name in ("PATH", "SPIKED_ADDRESS")}
    assert "in the light" in subprocess.check_output(["sh", "-ec", lines], cwd=tmp_path, env=env, text=True)
