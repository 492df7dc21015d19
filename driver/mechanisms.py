"""What `--disable` can switch off besides rules. Results stay right without any of them."""

MECHANISMS = {
    "fusion": "several ops share a kernel",
    "tiled-transpose": "a transposing kernel works in tiles",
    "row-cache": "a reduction keeps the values of a row that it needs again",
    "in-place": "a kernel overwrites an input that dies there",
    "write-into-concats": "kernels write straight into a concat",
    "tight-arena": "buffers lie side by side; without it, guard bytes are checked after each kernel",
}
