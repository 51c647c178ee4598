"""The checks that watch a launch's accesses to memory, from outside the instructions' meanings.

Two accesses race if one writes, they share a byte, and neither happens before the other, unless
both are strong and in each other's scope. What happens before what is PTX's causality order:
program order, barriers, and a release that an acquire has observed. Lanes of a warp that ran
together are ordered too, which is a rule of machine code and not of CUDA.

Exact clocks for every word would be too slow and too large. So compiled code keeps a few stamps
for each word (`stamps`), which show nearly every access to be safe. Where they cannot, the word
becomes watched, memory is put back, and the launch runs again in the same order (`lessons`). For
watched words Python keeps every reader and writer (`races`), with vector clocks (`ordering`).
Named barriers and `mbarriers` are edges between those clocks. Lanes that only ran together, with
no `__syncwarp` between them, get a warning (`syncwarp`).

A bulk copy or a warpgroup's product takes effect at once, and leaves a ticket on its bytes
(`in_flight`) until a thread knows of its end (`knowledge`): from an mbarrier's `phases`, or a wait
for `bulk_stores` or products. `proxies` looks for the fences between such an access and a thread's
own, and `lifetimes` for a block that has not started or may have exited.
"""
