package calendar

import "hash/maphash"

// node is a change in the amount that is booked, in a treap by time. Nodes never change, so a calendar is its own snapshot.
type node struct {
	at, change  int64
	left, right *node
	// sum is over the subtree. high and low are the extremes of the running sum within it.
	sum, high, low int64
	// before is the sum on the left, so that a search reads only the nodes on its path.
	before int64
}

var seed = maphash.MakeSeed()

func (n *node) priority() uint64 { return maphash.Comparable(seed, n.at) }

// over is a copy of n with other children.
func (n *node) over(left, right *node) *node {
	made := &node{at: n.at, change: n.change, left: left, right: right}
	if left != nil {
		made.before = left.sum
	}
	made.sum = made.before + n.change
	if made.high, made.low = made.sum, made.sum; left != nil {
		made.high, made.low = max(made.high, left.high), min(made.low, left.low)
	}
	if right != nil {
		made.high, made.low, made.sum = max(made.high, made.sum+right.high), min(made.low, made.sum+right.low), made.sum+right.sum
	}
	return made
}

func (n *node) add(at, change int64) *node {
	switch {
	case n == nil:
		return (&node{at: at, change: change}).over(nil, nil)
	case at == n.at && n.change+change == 0:
		return join(n.left, n.right)
	case at == n.at:
		return (&node{at: at, change: n.change + change}).over(n.left, n.right)
	case at < n.at:
		left := n.left.add(at, change)
		if left != nil && left.priority() > n.priority() {
			return left.over(left.left, n.over(left.right, n.right))
		}
		return n.over(left, n.right)
	}
	right := n.right.add(at, change)
	if right != nil && right.priority() > n.priority() {
		return right.over(n.over(n.left, right.left), right.right)
	}
	return n.over(n.left, right)
}

func join(left, right *node) *node {
	switch {
	case left == nil:
		return right
	case right == nil:
		return left
	case left.priority() > right.priority():
		return left.over(left.left, join(left.right, right))
	}
	return right.over(join(left, right.left), right.right)
}

// booked is the running sum at a time.
func (n *node) booked(at int64) (sum int64) {
	for n != nil {
		if at < n.at {
			n = n.left
		} else {
			sum, n = sum+n.before+n.change, n.right
		}
	}
	return sum
}

// next finds the first change after a time that takes the running sum, which starts at base, out of a range.
func (n *node) next(base, after, low, high int64) (at, sum int64, found bool) {
	if n == nil || (base+n.low >= low && base+n.high <= high) {
		return 0, 0, false
	}
	here := base + n.before + n.change
	if n.at > after {
		if at, sum, found = n.left.next(base, after, low, high); found {
			return at, sum, true
		}
		if here < low || here > high {
			return n.at, here, true
		}
	}
	return n.right.next(here, after, low, high)
}

// peak is the most of floor and the running sums at the changes strictly between two times.
func (n *node) peak(base, after, until, floor int64) int64 {
	switch {
	case n == nil || base+n.high <= floor:
		return floor
	case after == -forever && until == forever:
		return base + n.high
	case n.at >= until:
		return n.left.peak(base, after, until, floor)
	}
	here := base + n.before + n.change
	if n.at <= after {
		return n.right.peak(here, after, until, floor)
	}
	return n.right.peak(here, -forever, until, n.left.peak(base, after, forever, max(floor, here)))
}
