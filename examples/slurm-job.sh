#!/bin/bash
#SBATCH --job-name=run1 --nodes=4 --time=12:00:00

module load openmpi

provtrace run --service openqcd -p beta=3.4 -- mpirun ym1 -i run1.in
