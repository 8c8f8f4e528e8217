# A GitHub Actions workflow for a self-hosted runner that has CANN, torch, torch_npu and triton-ascend.
name: conformance
on:
  workflow_dispatch:
  push:
    branches: [main]
jobs:
  npu:
    runs-on: [self-hosted, npu]
    timeout-minutes: 120
    env:
      ASCEND_RT_VISIBLE_DEVICES: "0,1"
    steps:
      - uses: actions/checkout@v4
      - name: Install tox
        run: python -m pip install tox
      - name: Check the kernels on two cards
        shell: bash
        run: |
          source /usr/local/Ascend/ascend-toolkit/set_env.sh
          python -m tox -e npu -- --profile ci --out conformance-report
      - if: always()
        run: cat conformance-report/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: conformance-report
          path: conformance-report
