# Run it as `provtrace run -- make`, and each rule is recorded as a call of make.
RUN = provtrace run

top.txt: sorted.txt
	$(RUN) --name top -- sh -c 'head -n 1 $< >$@'

sorted.txt: words.txt
	$(RUN) -- sort -o $@ $<
