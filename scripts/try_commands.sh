#!/usr/bin/env bash
# Run each command of the elliptope that is on PATH, with no extra installed, writing to the current folder.
set -euo pipefail
examples=$(cd "$(dirname "$0")/../examples" && pwd)
exec >/dev/null

elliptope sample fixed-average --like "$examples/solvency2_market.csv" -n 1000 -o draws.npy --plot draws.png
elliptope sample graph-lkj --model chordal --dim 8 --density 0.5 -n 10 -o draws.csv
elliptope repair "$examples/risks.csv" --decimals 2 -o repaired.xlsx
elliptope check repaired.xlsx --drop FX
elliptope repair "$examples/risks.csv" --factors 2 --loadings loadings.csv
elliptope stress repaired.xlsx --groups "$examples/risks_groups.csv" --shift Growth,Bonds=0.1 --report report.xlsx
elliptope complete "$examples/units.csv" --ranges -o completed.csv
elliptope simulate "$examples/solvency2_market.csv" -n 200 -o data.csv
elliptope fit data.csv --copula
printf '3,1,1\n1,1,0\n1,0,2\n' >moments.csv
elliptope fit moments.csv --moments -n 6 --all-critical-points
elliptope benchmark --dim 10 --density 0.3 --min-edge-mean 0.1 --replicates 5 -o scores.csv
