"""Make SGLang importable on a machine that has no GPU."""

import os

import stand_ins

os.environ["TORCHDYNAMO_DISABLE"] = "1"
stand_ins.install()
