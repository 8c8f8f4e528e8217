"""The calls that only describe a tensor, a layout or the core. Each snippet asserts the documented answer."""

import pytest

LAYOUT = "MakeLayout(MakeShape(3, 4, 5), MakeStride(20, 5, 1))"
NESTED = "MakeShape(MakeShape(2, 4), MakeShape(3, 5)), MakeStride(MakeStride(3, 6), MakeStride(1, 24))"
TRAIT = (
    "using Rows = Layout<Shape<Std::Int<4>, Std::Int<2>>, Stride<Std::Int<4>, Std::Int<1>>>;"
    " using Trait = TensorTrait<float, TPosition::VECIN, Rows>"
)
SNIPPETS = [
    # Tensors.
    "assert(a.GetLength() == 4096 && a[8].GetSize() == 1016 && a.GetPosition() == int(TPosition::VECCALC))",
    "a.SetSize(24); b.SetBufferLen(64); assert(a.GetLength() == 96 && b.GetSize() == 16)",
    "auto halves = as<half>(a); u.SetAddrWithOffset(halves, 16); assert(u.GetValue(0) == a.GetValue(8))",
    "TBuffAddr at; at.logicPos = uint8_t(TPosition::VECIN); at.bufferAddr = 4096; u.SetAddr(at); assert(u(3) == a(3))",
    "uint32_t sizes[] = {2, 8}; a.SetShapeInfo(ShapeInfo(2, sizes)); assert(GetShapeSize(a.GetShapeInfo()) == 16)",
    "g.SetGlobalBuffer(&g(0), 100); assert(g[10].GetSize() == 90 && g.ReinterpretCast<half>().GetSize() == 200)",
    # Layouts.
    f"auto rows = {LAYOUT}; assert(rows(MakeCoord(1, 2, 3)) == 33 && Crd2Idx(MakeCoord(2, 0, 1), rows.layout()) == 41)",
    f"auto rows = {LAYOUT}; assert(Std::get<1>(rows.GetShape()) == 4 && Std::get<0>(rows.GetStride()) == 20)",
    f"assert(Crd2Idx(MakeCoord(11, 12), {NESTED}) == 129)",
    f"{TRAIT}; static_assert(decltype(Rows()(Coord<Std::Int<3>, Std::Int<1>>()))::value == 13)",
    f"{TRAIT}; static_assert(is_layout<Rows>::value && is_tensorTrait<Trait>::value && !is_layout<Trait>::value)",
    f"{TRAIT}; LocalTensor<Trait> x(4096); assert(x.GetSize() == 14 && x.GetValue(5) == a.GetValue(5))",
    f"{TRAIT}; LocalMemAllocator<> ub; assert(ub.Alloc<Trait>().GetSize() == 14 && ub.GetCurAddr() == 64)",
    f"auto trait = MakeTensorTrait<float, TPosition::VECIN>({LAYOUT}); trait.SetLayout({{{{1, 1, 1}}, {{7, 0, 0}}}});"
    " assert(trait.GetLayout()(MakeCoord(1, 0, 0)) == 7)",
    # The core.
    "assert(get_block_num() == 1 && get_subblockdim() == 1 && get_subblockid() == 0 && GetTaskRation() == 1)",
    "const int64_t start = GetSystemCycle(); assert(GetSystemCycle() > start && GetDataBlockSizeInBytes() == 32)",
    "assert(GetProgramCounter() != GetProgramCounter())",
    "assert(GetSaturationFlag<SaturationMode::CAST>() && !GetSaturationFlag<SaturationMode::FLOAT>())",
    "uint8_t bytes[2]; SetSysWorkspace(bytes); SetSysWorkspace(bytes + 1); assert(GetSysWorkSpacePtr() == bytes);"
    " SetSysWorkspaceForce(bytes + 1); assert(GetSysWorkSpacePtr() == bytes + 1)",
    "static_assert(SupportType<half, float, half>() && !SupportType<half, float>() && GetSortLen<half>(3) == 12)",
    "WholeReduceMax(u, a, 64, 1, 1, 1, 8); barrier(); float most, index; GetReduceRepeatMaxMinSpr(most, index);"
    " assert(most == u(0) && __builtin_bit_cast(int, index) == as<int>(u)(1))",
]


@pytest.mark.parametrize("code", [f"float: {snippet}" for snippet in SNIPPETS])
def test_answers(bench, code):
    bench.run(code)


@pytest.mark.parametrize("code", ["float: assert(a.GetLength() == 1)"])
def test_a_wrong_answer_would_be_noticed(bench, fault, code):
    fault("assertion", bench.run, code)


@pytest.mark.parametrize(
    "code",
    [
        "float: DataCachePreload(g.ReinterpretCast<uint64_t>(), 0); ICachePreLoad(2); icache_preload(2);"
        " assert(GetICachePreloadStatus() == 0); g.SetL2CacheHint(CacheMode::CACHE_MODE_DISABLE);"
        " MetricsProfStart(); MetricsProfStop(); PrintTimeStamp(1); SetNextTaskStart(); WaitPreTaskEnd();"
        " SetSyncBaseAddr(0); set_ffts_base_addr(0); SetMMRowMajor(); SetMMColumnMajor(); SetMMLayoutTransform(true)"
    ],
)
def test_hints_change_nothing(bench, code):
    bench.check(code, "pass")


ATOMIC_TYPES = {"float": "f32", "half": "f16", "int32_t": "s32", "int16_t": "s16", "int8_t": "s8"}
ATOMICS = [
    *((f"{name}: set_atomic_{short}()", "g[:32] += a[:32]") for name, short in ATOMIC_TYPES.items()),
    ("float: set_atomic_max(); set_atomic_f32()", "g[:32] = np.maximum(g, a)[:32]"),
    ("float: SetAtomicMin<half>(); set_atomic_none(); SetAtomicType<float>()", "g[:32] = np.minimum(g, a)[:32]"),
    ("float: SetAtomicMax<float>(); set_atomic_add()", "g[:32] += a[:32]"),
    ("float: SetAtomicAdd<float>(); InitSocState()", "g[:32] = a[:32]"),
    ("float: set_atomic_min()", "g[:32] = a[:32]"),
    ("float: SetAtomicAdd<float>(); DisableDmaAtomic(); set_atomic_add()", "g[:32] = a[:32]"),
]


@pytest.mark.parametrize(
    ("code", "expect"), [(f"{start}; DataCopy(g, a, 32); SetAtomicNone()", expect) for start, expect in ATOMICS]
)
def test_the_type_switches_atomic_copies_on_and_the_operation_is_kept_apart(bench, code, expect):
    bench.check(code, expect)
