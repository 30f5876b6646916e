"""A command's help, with its options under headings."""

from collections import defaultdict
from typing import Any

from typer.core import TyperCommand

PURPOSES = {
    "Choosing inputs": "include exclude files_from dedupe max_pixels",
    "Reading pixels": "color depth volume layout as_stored draft",
    "Video": "every fps frames segment per_frame",
    "Labels and classes": "labels labels_to masks mask_fill min_visible drawn_on classes class_map",
    "Random steps": "seed copies augment",
    "Output": "format quality full_chroma keep_metadata pack split",
    "Reruns and failures": "dry_run overwrite prune fail_fast",
    "Devices and clusters": "device workers exact shard ray",
    "Messages": "report as_json quiet",
}
_FEW = 12
"""So many options are quicker to read as one list."""


class GroupedCommand(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        arguments = (each for each in self.params if each.param_type_name == "argument")
        return ["[OPTIONS]", *(each.metavar for each in arguments if each.metavar)]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        parameters = self.get_params(ctx)
        purposes = PURPOSES if len(parameters) > _FEW else {}
        headings = {name: heading for heading, names in purposes.items() for name in names.split()}
        rows = defaultdict(list)
        for each in parameters:
            if row := each.get_help_record(ctx):
                is_argument = each.param_type_name == "argument"
                rows["Arguments" if is_argument else headings.get(each.name or "", "Options")].append(row)
        for heading in filter(rows.get, ("Arguments", "Options", *purposes)):
            with formatter.section(heading):
                formatter.write_dl(rows[heading])
