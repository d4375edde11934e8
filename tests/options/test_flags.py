import json
import pickle
import re
import warnings

import pytest

from pyre_nb.errors import OptionError
from pyre_nb.options.flag import BOOLEAN, INTEGER
from pyre_nb.options.flags import FLAGS, GROUPS, Options, flags_of
from pyre_nb.options.manual import flag_help, flag_table


@pytest.mark.parametrize(
    "flags, strips, fuses",
    [
        ("", True, True),
        ("--iree-opt-level=O0", False, False),
        ("-iree-opt-level=O1", True, False),
        ("--iree-global-optimization-opt-level=O0 --iree-opt-level=O3", False, True),
        ("--iree-opt-level=O3 --iree-dispatch-creation-opt-level=O1", True, False),
        ("--iree-opt-strip-assertions --iree-global-optimization-opt-level=O0", True, True),
        ("--iree-dispatch-creation-enable-aggressive-fusion=false --iree-opt-level=O3", True, False),
    ],
)
def test_a_flag_beats_its_level_and_a_level_the_global_one(flags, strips, fuses):
    options = Options(flags)
    assert (options.strip_assertions, options.aggressive_fusion) == (strips, fuses)


@pytest.mark.parametrize(
    "keywords, expected",
    [
        ({}, True),
        ({"data_tiling": False}, False),
        ({"global_opt_data_tiling": False}, False),
        ({"data_tiling": True, "global_opt_data_tiling": False}, True),
        ({"data_tiling": False, "global_opt_data_tiling": True}, False),
        ({"data_tiling": False, "dispatch_creation_data_tiling": True}, False),
        ({"dispatch_creation_data_tiling": False}, True),
    ],
)
def test_data_tiling(keywords, expected):
    assert Options(**keywords).uses_data_tiling is expected


def test_every_spelling_gives_the_same_options():
    first = Options("--iree-opt-level=O3", "--iree-opt-const-eval=false")
    assert first == Options(["--iree-opt-level=O3"], const_eval=False) == Options(first)
    assert first == Options(iree_opt_level="O3", iree_opt_const_eval="false")
    assert Options(first, opt_level="O1").opt_level == "O1" and first.opt_level == "O3"
    assert [first.origin(name) for name in ("--iree-opt-level", "aggressive_fusion", "verify_each")] == [
        "given",
        "level",
        "default",
    ]


def test_shapes_accumulate():
    options = Options("--pyre-input-shape=a=1x3 --pyre-input-shape=s=", input_shapes={"b": [2]})
    assert options.input_shapes == {"a": (1, 3), "s": (), "b": (2,)}


def test_irees_names_for_the_cpu_device():
    Options("--iree-hal-target-backends=llvm-cpu")
    Options("--iree-hal-target-device=local --iree-hal-local-target-device-backends=llvm-cpu")


@pytest.mark.parametrize(
    "flag, message",
    [
        ("--iree-opt-levle=O3", "did you mean '--iree-opt-level'"),
        ("--opt-level=O3", "did you mean '--iree-opt-level'"),
        ("--iree-opt-level=Os", "takes O0"),
        ("--iree-opt-level=2", "takes O0"),
        ("--iree-opt-level", "needs a value"),
        ("--iree-opt-const-eval=maybe", "takes true"),
        ("--iree-opt-const-expr-max-size-increase-threshold=1.5", "takes INTEGER"),
        ("--iree-hal-target-backends=cuda", "takes llvm-cpu"),
        ("--iree-parameter-export-minimum-size=-1", "takes BYTES"),
        ("--iree-dispatch-creation-data-tiling --iree-global-opt-data-tiling", "not both"),
        ("--iree-llvmcpu-target-cpu=haswel", "unknown"),
        ("--pyre-input-shape=a=1x-3", "takes NAME"),
        ("--iree-opt-level='O3", "not closed"),
        ("O3", "unknown flag"),
        (3, "flags are strings"),
    ],
)
def test_refusals(flag, message):
    with pytest.raises(OptionError, match=message):
        Options(flag)


def test_a_misspelt_keyword_or_an_assignment_is_refused():
    with pytest.raises(OptionError, match="did you mean 'const_eval'"):
        Options(consteval=False)
    with pytest.raises(OptionError, match="cannot be changed"):
        Options().opt_level = "O3"


def test_every_flag_is_documented_with_its_real_default():
    for flag in (flag for group in GROUPS for flag in flags_of(group)):
        assert f"--{flag.name}=" in flag_help() and f"`--{flag.name}`" in flag_table()
        assert getattr(Options(), flag.attribute) == flag.default


@pytest.mark.parametrize("flag", [flag for flag in FLAGS.values() if flag.kind is BOOLEAN], ids=lambda flag: flag.name)
def test_every_switch_has_three_spellings_and_an_origin(flag):
    value = not flag.default
    spellings = (
        f"--{flag.name}={value}",
        Options(**{flag.attribute: value}),
        Options(**{flag.name.replace("-", "_"): value}),
    )
    for options in map(Options, spellings):
        assert getattr(options, flag.attribute) is value and options.origin(flag.name) == "given"
    assert Options().origin(flag.attribute) == ("level" if flag.follows else "default")


def test_all_51_flags_of_the_inventory_are_accepted_and_documented(corpus):
    names = json.loads((corpus.parent / "reference" / "inventory.json").read_text())["flags"]
    assert len(names) == 51
    for name in names:
        flag = FLAGS[name]
        value = (
            flag.kind.spelling.partition("|")[0]
            if "|" in flag.kind.spelling
            else 1
            if flag.default == 0 or flag.kind is INTEGER
            else ""
        )
        with warnings.catch_warnings(action="ignore"):  # two of them are deprecated
            assert Options(f"--{name}={'w.irpa' if 'import' in name and not value else value}").given
        assert flag.help and f"--{name}=" in flag_help() and f"`--{name}`" in flag_table()


def test_help_has_each_flag_under_its_category():
    sections = flag_help().split("\n\n")
    for group, section in zip(GROUPS, sections, strict=True):
        assert section.startswith(f"{group.__doc__}:") and issubclass(Options, group)
        assert re.findall(r"^  --([\w-]+)=", section, re.MULTILINE) == [flag.name for flag in flags_of(group)]


def test_a_value_runs_to_the_next_flag():
    options = Options("--pyre-insert-pass=flow=builtin.module(cse, canonicalize) --verify-each")
    assert options.insert_passes == (("flow", "builtin.module(cse, canonicalize)"),) and options.verify_each


def test_options_pickle():
    options = Options("--iree-opt-level=O1 --pyre-input-shape=x=1x3 --pyre-insert-pass=flow=cse")
    assert pickle.loads(pickle.dumps(options)) == options
