from graphlib import TopologicalSorter

import grimp


def test_no_module_imports_itself_through_others():
    """Imports within functions count too. `prepare` raises an error that names the circle."""
    graph = grimp.build_graph("nextlabel", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert "nextlabel.data.dask_rows" in imports["nextlabel.data.pool"]
    TopologicalSorter(imports).prepare()
