"""This release. Policy files and recordings say which one wrote them."""

VERSION = "0.3.0"
