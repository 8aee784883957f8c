"""A bad option is refused at submission, and no job is made."""

import pytest

PAYLOAD = {"sbatch": "--wrap=true", "srun": "true", "salloc": "true"}


def refusal(cluster, *command):
    result = cluster.run(*command, status=None)
    assert result.returncode != 0
    assert cluster.job_ids() == []
    return result.stderr


@pytest.mark.parametrize("command", PAYLOAD)
def test_an_unknown_check_gets_the_nearest_and_all_choices(cluster, command):
    message = refusal(cluster, command, "--sanity-check=gemm,alreduce", PAYLOAD[command])

    assert "unknown check 'alreduce'. Did you mean 'allreduce'?" in message
    assert "gemm" in message.partition("Valid choices: ")[2]


@pytest.mark.parametrize(
    ("option", "advice"),
    [
        ("--sanity-check=,", "the list is empty"),
        ("--sanity-check-on-fail=requeu", "Did you mean 'requeue'? Valid choices: requeue, stop, warn."),
        ("--sanity-check-when=always", "Valid choices: start, restart."),
        ("--sanity-check-max-restarts=-1", "not a whole number from 0 to "),
        ("--sanity-check-max-restarts=4294967297", "not a whole number from 0 to 1000"),
        ("--sanity-check-timeout=soon", "90s"),
        ("--sanity-check-set=allreduce.sise=1M", "Did you mean 'allreduce.size'?"),
        ("--sanity-check-set=allreduce.size=1", "not a size from "),
    ],
)
def test_a_bad_value_names_the_option_and_what_would_do(cluster, option, advice):
    message = refusal(cluster, "sbatch", option, "--wrap=true")

    assert option.partition("=")[0] + ": " in message
    assert advice in message


def test_a_bad_sbatch_line_is_refused_too(cluster):
    script = cluster.home / "misspelt.sh"
    script.write_text("#!/bin/sh\n#SBATCH --sanity-check=gem\ntrue\n")
    script.chmod(0o644)

    assert "Did you mean 'gemm'?" in refusal(cluster, "sbatch", script)


def test_help_lists_the_catalogue_and_submits_nothing(cluster):
    result = cluster.run("sbatch", "--sanity-check=help", "--wrap=true")

    for word in ("gemm", "allreduce", "default", "none", "allreduce.size"):
        assert word in result.stdout + result.stderr
    assert cluster.job_ids() == []


@pytest.mark.parametrize("words", ["--sanity-check=help", "-N 2 --exclusive --sanity-check HELP -J x"])
def test_help_needs_no_script(cluster, words):
    # The pipe has a writer for as long as sbatch lives, as a terminal would.
    result = cluster.run("sh", "-c", f"rm -f keys; mkfifo keys; timeout 60 sbatch {words} <>keys")

    assert "allreduce.size" in result.stdout
    assert cluster.job_ids() == []


def test_help_after_a_script_is_the_scripts_own_argument(cluster):
    script = cluster.home / "echo.sh"
    script.write_text('#!/bin/sh\necho "$1"\n')
    script.chmod(0o644)

    for before in ("--test-only", "--time=1"):
        result = cluster.run("sbatch", "--test-only", before, "echo.sh", "--sanity-check=help")
        assert "to start at" in result.stderr
        assert result.stdout == ""


def test_slurms_own_help_has_the_options(cluster):
    usage = cluster.run("sbatch", "--help").stdout

    for suffix in ("", "-on-fail", "-max-restarts", "-timeout", "-when", "-set"):
        assert f"--sanity-check{suffix}=" in usage
