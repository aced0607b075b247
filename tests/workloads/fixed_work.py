"""Does a fixed amount of what batch.py does, and says on stderr how long that took."""

import ast
import pathlib
import sys
import time

start = time.perf_counter()
for path in sorted(pathlib.Path(ast.__file__).parent.glob("*.py"))[:90]:
    compile(ast.unparse(ast.parse(path.read_bytes())), path.name, "exec")
print(f"{time.perf_counter() - start:.4f} s", file=sys.stderr)
