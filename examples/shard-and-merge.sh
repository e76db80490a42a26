#!/bin/sh
# Cuts a list of words into shards, counts each shard, and merges the counts. Run it in an empty folder.
set -eu

printf '%s\n' gluon quark gluon meson quark gluon >words.txt
mkdir -p shards counts

provtrace run --name shard -i words.txt -o 'shards:Shard+=shards/*' -p lines=2 -- \
    split -d -l 2 words.txt shards/

# One command handles every shard. With --pair, each count still derives from its own shard alone.
provtrace run --name count -i 'shards:Shard+=shards/*' -o 'counts:Count+=counts/*' --pair -- \
    sh -c 'for shard; do sort "$shard" | uniq -c >"counts/${shard##*/}"; done' - {shards}

provtrace run --name merge -i 'counts:Count+=counts/*' -o total.txt --verify-checksum -- \
    sh -c 'awk "{ n[\$2] += \$1 } END { for (w in n) print n[w], w }" "$@" | sort -rn >total.txt
           echo "words=$(wc -l <total.txt)" >>"$PROVTRACE_REPORT"' - {counts}
