package federation

import "context"

// RoundSize is the most jobs that one round places.
const RoundSize = maxRound

// PlaceNow runs one round of placement, beside any that the federation runs itself.
func (f *Federation) PlaceNow(ctx context.Context) error {
	_, err := f.placeRound(ctx, newPlacer())
	return err
}

// Halt ends all background work, so that jobs are placed only by PlaceNow, and go no further.
func (f *Federation) Halt() {
	f.stop()
	f.workers.Wait()
}

// ReviewTickets has the federation look at its tickets again, for a clock that has been put forward.
func (f *Federation) ReviewTickets() { f.tickets.ring() }
