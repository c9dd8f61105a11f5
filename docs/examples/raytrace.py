#!/usr/bin/env python3
"""Trace a picture of three spheres with five grid jobs.

  raytrace.py GATEKEEPER >picture.ppm   starts the workers with globus-job-run, and joins their rows
  raytrace.py --here >picture.ppm       does all the work itself

It knows nothing of brokers: where the workers run is the site's affair.
"""
import math
import os
import subprocess
import sys

WIDTH, HEIGHT, WORKERS = 120, 80, 5
LIGHT = (-0.48, 0.8, -0.36)
# Centre, radius, colour, and how much each mirrors.
SPHERES = [
    ((0, 0, 4), 1, (1, 0.2, 0.2), 0.3),
    ((1.7, -0.4, 3.4), 0.6, (0.2, 0.4, 1), 0.5),
    ((0, -1001, 4), 1000, (0.8, 0.8, 0.7), 0.1),
]


def dot(a, b):
    return sum(x * y for x, y in zip(a, b))


def along(origin, direction, distance):
    return tuple(o + d * distance for o, d in zip(origin, direction))


def first_hit(origin, direction):
    hits = []
    for sphere in SPHERES:
        offset = along(origin, sphere[0], -1)
        middle = -dot(offset, direction)
        spread = middle * middle - dot(offset, offset) + sphere[1] ** 2
        if spread > 0 and middle - math.sqrt(spread) > 1e-6:
            hits.append((middle - math.sqrt(spread), sphere))
    return min(hits, default=None)


def colour(origin, direction, bounces=2):
    hit = first_hit(origin, direction)
    if hit is None:
        return (0.6, 0.75, 0.95)
    distance, (centre, radius, paint, mirror) = hit
    point = along(origin, direction, distance)
    normal = tuple(n / radius for n in along(point, centre, -1))
    light = 0.15 if first_hit(point, LIGHT) else 0.15 + 0.85 * max(dot(normal, LIGHT), 0)
    seen = colour(point, along(direction, normal, -2 * dot(direction, normal)), bounces - 1) if bounces else paint
    return tuple(p * light * (1 - mirror) + s * mirror for p, s in zip(paint, seen))


def band(worker):
    rows = []
    for y in range(HEIGHT * worker // WORKERS, HEIGHT * (worker + 1) // WORKERS):
        rays = ((x - WIDTH / 2, HEIGHT / 2 - y, HEIGHT) for x in range(WIDTH))
        pixels = (colour((0, 0, 0), tuple(r / math.sqrt(dot(ray, ray)) for r in ray)) for ray in rays)
        rows.append(" ".join(str(int(255 * part)) for pixel in pixels for part in pixel) + "\n")
    return "".join(rows)


def bands_from(gatekeeper):
    program = os.path.abspath(__file__)
    jobs = [
        subprocess.Popen(["globus-job-run", gatekeeper, "-s", program, "worker", str(n)], stdout=subprocess.PIPE, text=True)
        for n in range(WORKERS)
    ]
    bands = [job.communicate()[0] for job in jobs]
    # globus-job-run exits 0 whatever the job did.
    if sum(rows.count("\n") for rows in bands) != HEIGHT:
        sys.exit("a worker failed: " + min(bands, key=len))
    return bands


if __name__ == "__main__":
    if len(sys.argv) == 3 and sys.argv[1] == "worker":
        print(band(int(sys.argv[2])), end="")
    elif len(sys.argv) == 2:
        bands = map(band, range(WORKERS)) if sys.argv[1] == "--here" else bands_from(sys.argv[1])
        print(f"P3\n{WIDTH} {HEIGHT}\n255\n" + "".join(bands), end="")
    else:
        sys.exit(__doc__)
