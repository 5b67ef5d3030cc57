"""Tests in a QEMU guest, which has cgroups to spare and an older kernel."""
