"""The reader of scientific arrays."""

from ungrid.hookspecs import Entry, hookimpl


@hookimpl
def ungrid_readers() -> list[Entry]:
    return [Entry("xarray", "ungrid.io.labelled:read_labelled", "xarray objects, NetCDF and Zarr")]
