#!/bin/bash
#SBATCH --job-name=run1 --nodes=4 --time=12:00:00
#SBATCH --signal=B:TERM@120
# The signal comes two minutes before the time limit, which leaves time to record what the job wrote.

module load openmpi

exec provtrace run --service openqcd -i run1.in -o 'cnfg/run1n*' -p beta=3.4 -- mpirun ym1 -i run1.in
