// Package simulation runs replicas of the real core under a fake clock, over a store and backends that fail by a seed.
// It has only tests. To repeat or widen a run:
//
//	go test ./federation/simulation -seed 17 -v
//	go test ./federation/simulation -seeds 100000
//
// A seed fixes the workload and the faults. The order of goroutines within one instant is Go's, so a failure may need -count.
package simulation
