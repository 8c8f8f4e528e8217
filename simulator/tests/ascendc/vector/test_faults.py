"""Each check of the vector calls fires on a faulty snippet, at its line, and is quiet on its correct twin."""

import pytest

from ascend_sim import Unsupported


def twins(rows):
    """Makes the parameters of a test. In a snippet, `faulty|correct` marks where the two differ."""
    parameters = []
    for snippet, words in rows:
        start, choices, end = snippet.split("`")
        faulty, correct = choices.split("|")
        parameters.append((start + faulty + end, start + correct + end, words))
    return pytest.mark.parametrize(("code", "twin", "words"), parameters)


@pytest.fixture
def trips(bench, fault, simulation):
    def check(kind, code, twin, words, at_snippet=True):
        bench.run(twin)
        assert not simulation.findings
        finding = fault(kind, bench.run, code)
        assert words in finding.message
        if at_snippet:
            assert finding.location == bench.location_of(code)

    return check


@twins(
    [
        ("float: Add(d[`4|8`], a, b, 8)", "destination of Add starts at byte 16"),
        ("float: Add(d, a, b[`1|8`], 8)", "second source of Add"),
        ("half: Exp(d, a[`8|16`], 16, 1, {})", "source of Exp"),
        ("float <- half: Cast(d, a[`8|16`], RoundMode::CAST_NONE, 8)", "source of Cast"),
        ("float: Duplicate(d[`2|8`], 0, 1)", "destination of Duplicate"),
        ("float: Brcb(d, a[`4|8`], 1, {})", "source of Brcb"),
        ("half: BlockReduceSum(d[`4|8`], a, 1, 128, 1, 1, 8)", "multiple of 16 bytes"),
        ("float: WholeReduceMax(d[`1|2`], a, 64, 1, 1, 1, 8)", "multiple of 8 bytes"),
        ("float: Compare(m[`8|32`], a, b, CMPMODE::LT, 64)", "destination of Compare"),
        ("float: Select(d, m[`8|32`], a, b, SELMODE::VSEL_CMPMASK_SPR, 64)", "mask tensor of Select"),
        ("float: Duplicate(as<int32_t>(t), `2|4`, 8); barrier(); Gather(d, a, as<uint32_t>(t), 0, 8)", "element"),
        ("half: Transpose(d[`8|16`], a)", "destination of Transpose"),
        ("half: DataCopy(d[`1|16`], g[1], 16)", "destination of DataCopy"),
        ("half: DataCopyPad(g, a[`1|16`], {1, 2, 0, 0, 0})", "source of DataCopyPad"),
        ("float: Tanh(d, a[`1|8`], 8)", "source of Tanh"),
    ]
)
def test_misalignment(trips, code, twin, words):
    trips("misaligned-access", code, twin, words)


@twins(
    [
        ("float: Abs(d, a, 64, `256|255`, {1, 1, 0, 0})", "number of repeats of Abs is 256"),
        ("float: Abs(d, a, `65|64`, 1, {})", "mask of Abs is 65"),
        ("float <- half: Cast(d, a, RoundMode::CAST_NONE, `128|64`, 1, {})", "mask of Cast is 128"),
        ("half: SetVectorMask<half>(`129|128`)", "mask of SetVectorMask"),
        ("float: Abs(d, a, `-1|1`)", "count of Abs is -1"),
        ("float: Add(d, a, b, 8, `2|1`, {1, 1, 1, 8, 256, 8})", "repeat stride of the first source of Add is 256"),
        ("float: Add(d, a, b, `9|8`, 1, {1, 1, 256, 8, 8, 8})", "block stride of the second source"),
        ("float: Abs(d, a, `9|8`, 1, {0, 1, 8, 8})", "block stride of the destination of Abs is 0"),
        ("float: BlockReduceSum(d, a, `256|255`, 64, 0, 1, 0)", "number of repeats"),
        ("int16_t: ShiftLeft(d, a, `17|16`, 8)", "distance"),
        ("float: DataCopy(d, g, {`4096|64`, 1, 0, 0})", "blockCount"),
        ("float: DataCopy(d, g, {`2|1`, 1, 65536, 0})", "srcStride of DataCopy is 65536"),
        ("float: DataCopyPad(d, g, {1, `6|8`, 0, 0, 0}, {})", "counts bytes"),
        ("float: DataCopyPad(d, g, {1, 8, 0, 0, 0}, {true, `9|8`, 0, 0})", "leftPadding"),
        ("float: Compares(m, a, 0, CMPMODE::LT, `100|128`)", "last 36 elements are not compared"),
        ("float: Select(d, m, a, b, SELMODE::`VSEL_TENSOR_SCALAR_MODE|VSEL_CMPMASK_SPR`, 8)", "needs a scalar"),
        ("float: uint64_t n; GatherMask(d, a, `8|7`, false, 0, {1, 1, 8, 8}, n)", "fixed pattern"),
        ("float: uint16_t n[4] = {4, 4}; MrgSort(d, {a, b, a, a}, {n, false, `5|3`, 1})", "validBit"),
        ("int4b_t <- half: Cast(d, a, RoundMode::CAST_NONE, `7|8`)", "share a byte"),
        ("half <- int32_t: `|SetDeqScale(1);` Cast(d, a, RoundMode::CAST_NONE, 8)", "SetDeqScale"),
        ("float: LocalTensor<float> x`| = a`; Abs(d, x, 8)", "never set"),
        ("float: Abs(d, LocalTensor<float>(TPosition::`A1|VECIN`, 4096, 8), 8)", "must be in UB"),
        ("float: uint32_t to[] = {2, `4|8`}, from[] = {1, to[1]}; Broadcast<float, 2, 0>(d, a, to, from)", "blocks"),
        ("float: SoftMax(d, a, SoftMaxTiling()`|, {1, 8, 1, 8}`)", "does not know the shape"),
        ("float: `Scatter|Gather`(d, a, as<uint32_t>(m), 0, 0)", "no Scatter"),
        # Types and rounding modes that the chip lacks.
        ("`bfloat16_t|half`: Add(d, a, b, 8)", "Add does not take bfloat16_t"),
        ("`int32_t|float`: Div(d, a, b, 8)", "It takes half, float"),
        ("`uint8_t|uint16_t`: Duplicate(d, 0, 32)", "Duplicate does not take uint8_t"),
        ("`half <- float|float <- half`: MulAddDst(d, a, b, 8)", "cannot make half from float"),
        ("`float|half` <- int8_t: Cast(d, a, RoundMode::CAST_NONE, 8)", "no Cast from int8_t to float"),
        ("bfloat16_t <- float: Cast(d, a, RoundMode::`CAST_NONE|CAST_RINT`, 8)", "does not take CAST_NONE"),
        ("int32_t: Compare(m, a, b, CMPMODE::`LT|EQ`, 64)", "only CMPMODE::EQ"),
        # Operands that overlap.
        ("float: Abs(a[`8|64`], a, 64)", "overlaps a source in part"),
        ("float: Add(a, a, a[`8|32`], 32)", "overlaps a source in part"),
        ("float: Abs(`a[64], a|a, a[64]`, 128)", "Repeat 1 of Abs reads"),
        ("float: Add(d, `d, a, 64, 2, {1, 1, 1, 0, 0, 8}|a, d, 64, 2, {1, 1, 1, 0, 8, 0}`)", "Repeat 1 of Add"),
        ("float: Cast(a, as<half>(a)`|[128]`, RoundMode::CAST_NONE, 128)", "Repeat 1 of Cast"),
        ("float: BlockReduceSum(a[`64|0`], a, 2, 64, 1, 1, 8)", "Repeat 1 of BlockReduceSum"),
        ("float: Brcb(a`|[8]`, a, 1, {})", "separate buffers"),
        ("float: Duplicate(as<int32_t>(t), 0, 8); barrier(); Gather(`a|d`, a, as<uint32_t>(t), 0, 8)", "separate"),
        ("float: DataCopy(`a[8], a|a, a[8]`, 64)", "before it has read"),
        ("float: DataCopy(a, a, {3, 1, `0, 1|1, 0`})", "before it has read"),
        ("float: Sort32(a, a, as<uint32_t>(m), `2|1`)", "separate buffers"),
        ("float: Sigmoid(`a|d`, a, 8)", "separate buffers"),
    ]
)
def test_bad_parameters(trips, code, twin, words):
    trips("bad-parameter", code, twin, words)


@twins(
    [
        ("float: Abs(d, a, `1025|1024`)", "Abs"),
        (
            "float: LocalTensor<float> x(TPosition::VECIN, 32768, 8), y(TPosition::VECIN, 32768 + `32|64`, 8);"
            " Abs(x, a, 16)",
            "Abs writes",
        ),
        ("float: Duplicate(d[1016], 0, `9|8`, 1, 1, 8)", "Duplicate"),
        ("float: Brcb(d[`968|960`], a, 1, {})", "Brcb"),
        ("half: DataCopyPad(d[2032], g, {1, 30, 0, 0, 0}, {true, 0, `2|1`, 0})", "DataCopyPad"),
        ("half: DataCopyPad(g[2047], a, {1, `4|2`, 0, 0, 0})", "DataCopyPad"),
    ]
)
def test_bounds_are_exact(trips, code, twin, words):
    trips("out-of-bounds", code, twin, words)


# The first 100 elements of `u` are set. The rest is padding.
PADDED = "Abs(u, a, 100); barrier()"
COMPARED = f"{PADDED}; Compares(t, u, 1, CMPMODE::LT, 128); barrier()"
OUT = "barrier(); Abs(d, u, `101|100`)"


@twins(
    [
        (f"float: {PADDED}; Exp(u, u, 128); {OUT}", ""),
        (f"half: {PADDED}; Add(u, a, u, 128); {OUT}", ""),
        (f"float: {PADDED}; Axpy(u, a, 2, 128); {OUT}", ""),
        (f"float: {PADDED}; Muls(u, u, 0, 128); {OUT}", ""),
        ("int32_t: Muls(d, u, `1|0`, 8)", ""),
        (f"half <- float: {PADDED}; Cast(d, u, RoundMode::CAST_FLOOR, `101|100`)", ""),
        (f"float: {PADDED}; BlockReduceMax(u, u, 2, 64, 1, 1, 8); barrier(); Abs(d, u, `13|12`)", ""),
        (f"float: {PADDED}; WholeReduceSum(d, u[64], `37|36`, 1, 1, 1, 8)", ""),
        (f"float: {PADDED}; Brcb(as<float>(t), u[96], 1, {{}}); barrier(); Abs(d, as<float>(t), `33|32`)", ""),
        (f"float: {COMPARED}; Select(u, t, a, b, SELMODE::VSEL_TENSOR_TENSOR_MODE, 128); {OUT}", ""),
        (
            f"float: {COMPARED}; auto bits = as<uint16_t>(t); Not(bits, bits, 8); barrier(); Or(bits, bits, bits, 8);"
            f" barrier(); Select(u, t, a, 0, SELMODE::VSEL_TENSOR_SCALAR_MODE, 128); {OUT}",
            "",
        ),
        ("int16_t: Duplicate(b, `1|0`, 16); barrier(); And(d, u, b, 16)", ""),
        (
            "float: Duplicate(as<int16_t>(m), `0|-1`, 16); barrier(); Select(d, m, a, u, SELMODE::VSEL_CMPMASK_SPR, 8)",
            "",
        ),
        ("float: DataCopyPad(d, g, {1, 12, 0, 0, 0}, {`false|true`, 0, 5, 0})", ""),
        (f"float: {PADDED}; Sort32(d, u[`96|64`], as<uint32_t>(m), 1)", ""),
        (f"float: {PADDED}; SoftMax(u, u, SoftMaxTiling(), {{1, 104, 1, `101|100`}}); barrier(); Abs(d, u, 100)", ""),
        ("float: ReduceMax(d, a, `b|u`, 100)", ""),
    ]
)
def test_padding_is_followed_to_the_element(trips, code, twin, words):
    trips("undefined-value", code, twin, words, at_snippet=False)


@twins(
    [
        ("float: Duplicate(as<int32_t>(t), 0, `7|8`); barrier(); Gather(d, a, as<uint32_t>(t), 0, 8)", "offset"),
        (
            f"float: {COMPARED}; uint64_t n; GatherMask(d, a, as<uint32_t>(t), 1, `101|100`, {{1, 1, 8, 0}}, n)",
            "pattern",
        ),
        (f"float: {PADDED}; ReduceSum(u, u, u, `101|100`); d.SetValue(0, GetAccVal<float>())", "GetReduceRepeatSumSpr"),
    ]
)
def test_undefined_addresses_and_scalars(trips, code, twin, words):
    trips("undefined-value", code, twin, words)


@twins(
    [
        ("float: Abs(d, a, 8); `|PipeBarrier<PIPE_V>();` Abs(b, d, 8)", "Abs"),
        ("float: Abs(d, a, 8, 2, {}); Abs(b, d[`64|8`], 8)", "Abs"),
        # ReduceSum synchronises inside, and WholeReduceSum does not.
        ("float: `WholeReduceSum(d, a, 8, 1, 1, 1, 8)|ReduceSum(d, a, u, 8)`; b.SetValue(0, d.GetValue(0))", "V"),
        ("float: `WholeReduceSum(d, a, 8, 1, 1, 1, 8)|ReduceSum(d, a, u, 8)`; DataCopy(g, d, 8)", "MTE3"),
        ("float: ReduceMax(d, a, u, `64|65`, true); b.SetValue(0, d.GetValue(0))", "V"),
        ("float: ReduceSum(d, a, u, 64, `65|64`, 0); b.SetValue(0, d.GetValue(0))", "V"),
        ("float: `Abs|Tanh`(d, a, 8); Abs(b, d, 8)", "Abs"),
        ("float: `Log|Tanh`(d, a, 8); Abs(b, d, 8)", "Log"),
        ("float: Abs(b, a, 8); `Tanh|Sigmoid`(d, b, 8)", "Tanh"),
        ("float: Sum(d, a, t, {1, 72, `64|65`}); Abs(b, d, 1)", "Sum"),
        (
            "float: uint32_t n[] = {8, 8}; ReduceMax<float, Pattern::Reduce::`AR|RA`>(d, a, t, n, true); Abs(b, d, 8)",
            "V",
        ),
        ("float: Abs(b, a, 32); `Abs(d, b, 32)|SelectWithBytesMask(d, b, 1.0f, m, t, {1, 32, 32})`", "Abs"),
    ]
)
def test_calls_synchronise_only_as_documented(trips, code, twin, words):
    trips("pipe-race", code, twin, words)


ROWS = "SoftMaxTiling(), {8, 64, 8, 64}"
SIMPLE = f"(d, b, b[128], a, t, {ROWS})"
FLASH = f"(d, b, b[128], a, b[256], b, b[128], t, {ROWS})"
CONFIG = "static constexpr SoftmaxConfig config"


@twins(
    [
        (f"float: SimpleSoftMax{SIMPLE}; `|PipeBarrier<PIPE_V>();` Abs(a, d, 8)", "SimpleSoftMax"),
        (f"float: SimpleSoftMax<float, false, true>{SIMPLE}; Abs(a, `d|b`, 8)", "SimpleSoftMax"),
        (f"half: SimpleSoftMax<half, false, `true|false`>{SIMPLE}; Abs(a, d, 8)", "SimpleSoftMax"),
        (f"float: Abs(a, a, 8); SimpleSoftMax<float, false, `false|true`>{SIMPLE}", "Abs"),
        (f"`float|half`: Abs(a, a, 8); SimpleSoftMax{SIMPLE}", "Abs"),
        (f"float: Abs(a, a, 8); SoftMax{SIMPLE}; Abs(a, `d|b`, 8)", "SoftMax"),
        (f"float: SoftMax<float, false, `false|true`>{SIMPLE}; Abs(a, d, 8)", "SoftMax"),
        (
            f"float: {CONFIG}{{true, `4|8`, 64}}; SoftMax<float, false, true, false, config>{SIMPLE}; Abs(a, d, 8)",
            "SoftMax",
        ),
        (f"float: Abs(a, a, 8); SoftmaxFlashV2<float, true>{FLASH}; Add(a, `b|b[128]`, d, 8)", "SoftmaxFlashV2"),
        (f"half: Abs(a, a, 8); SoftmaxFlashV2<half, `false|true`, false, true>{FLASH}", "Abs"),
        (
            f"float: {CONFIG}{{true, 0, 0, SoftmaxMode::`SOFTMAX_NORMAL|SOFTMAX_OUTPUT_WITHOUT_BRC`}};"
            f" SoftmaxFlashV2<float, true, false, false, false, config>{FLASH}; Abs(a, b, 8)",
            "SoftmaxFlashV2",
        ),
    ]
)
def test_each_form_of_softmax_has_only_the_vendors_barriers(trips, code, twin, words):
    trips("pipe-race", code, twin, words)


@pytest.mark.parametrize(
    ("code", "name"),
    [
        ("float: Erf(d, a, 8)", "Erf"),
        ("float: Sin<float, false>(d, a, t, 8)", "Sin"),
        ("float: Ceil(d, a, 8)", "Ceil"),
        ("float: TPipe pipe; pipe.InitSpmBuffer(64)", "InitSpmBuffer"),
        ("float: uint32_t version; GetArchVersion(version)", "GetArchVersion"),
        ("float: Copy(d, a, 8)", "Copy with a count"),
        ("float: SoftMax<float, false, false, true>(d, b, b, a, SoftMaxTiling(), {1, 8, 1, 8})", "NZ format"),
        ("float: SetSaturationFlag<SaturationMode::FLOAT>(true)", "SetSaturationFlag"),
    ],
)
def test_a_missing_call_is_inconclusive_with_its_name_and_line(bench, code, name):
    with pytest.raises(Unsupported, match=name) as caught:
        bench.run(code)
    assert caught.value.location == bench.location_of(code)
