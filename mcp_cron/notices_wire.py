"""The requests with which `run --url` reaches `service/notices.py`. They are not tools."""

from typing import Annotated, Any

import mcp_types as types
from mcp import Method
from pydantic import Field


class NewsParams(types.RequestParams):
    since: Annotated[int, Field(ge=0)] | None = None


class ReportParams(types.RequestParams):
    report: dict[str, Any]


class Answered(types.Result):
    answer: dict[str, Any]


NEWS = Method("mcp-cron/notices/news", NewsParams, Answered)
REPORT = Method("mcp-cron/notices/report", ReportParams, Answered)
