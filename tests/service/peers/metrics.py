"""Parses metrics strictly, and prints each sample's value under `name,label=value,...`."""

import json
import sys

from prometheus_client.openmetrics.parser import text_string_to_metric_families

samples = (sample for family in text_string_to_metric_families(json.load(sys.stdin)) for sample in family.samples)
print(json.dumps({",".join([it.name, *map("=".join, it.labels.items())]): float(it.value) for it in samples}))
