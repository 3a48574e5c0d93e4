//go:build linux

package main

import (
	"fmt"
	"io"
	"slices"
	"time"
)

var titles = map[string]string{
	tenon: "Tenon", official: "Official SDK", mcpgo: "mcp-go", typescript: "TypeScript SDK", bare: "Fixed bytes", gateway: "Tenon's gateway",
}

// report prints a Markdown table. The cost of a request is the median of the rounds.
func report(out io.Writer, w workload, contenders []*contender) error {
	fmt.Fprintf(out, "%s\n\n| Server | CPU a request | Range of rounds | Requests/s | p50 | p99 | Peak memory |\n| --- | --: | --: | --: | --: | --: | --: |\n", w.title)
	cost := map[string]float64{}
	for _, c := range contenders {
		peak, err := c.process.peakKiB()
		if err != nil {
			return err
		}
		slices.Sort(c.costs)
		slices.Sort(c.latencies)
		cost[c.name] = float64(quantile(c.costs, 0.5))
		fmt.Fprintf(out, "| %s | %s | %s to %s | %.0f | %s | %s | %d MiB |\n",
			titles[c.name], short(quantile(c.costs, 0.5)), short(c.costs[0]), short(quantile(c.costs, 1)),
			float64(len(c.latencies))/c.elapsed.Seconds(), short(quantile(c.latencies, 0.5)), short(quantile(c.latencies, 0.99)), peak/1024)
	}
	if w.goal > 0 {
		fmt.Fprintf(out, "\nTenon is %.1fx cheaper than the better Go peer (goal %gx), and costs %.2fx fixed bytes.\n",
			min(cost[official], cost[mcpgo])/cost[tenon], w.goal, cost[tenon]/cost[bare])
	}
	if cost[typescript] > 0 {
		fmt.Fprintf(out, "It is %.1fx cheaper than the TypeScript SDK.\n", cost[typescript]/cost[tenon])
	}
	fmt.Fprintln(out)
	return nil
}

func quantile(sorted []time.Duration, q float64) time.Duration {
	return sorted[min(len(sorted)-1, int(q*float64(len(sorted))))]
}

// short keeps three digits.
func short(d time.Duration) string {
	switch {
	case d < 999500*time.Nanosecond:
		return fmt.Sprintf("%.3g µs", d.Seconds()*1e6)
	case d < 999500*time.Microsecond:
		return fmt.Sprintf("%.3g ms", d.Seconds()*1e3)
	}
	return fmt.Sprintf("%.3g s", d.Seconds())
}
