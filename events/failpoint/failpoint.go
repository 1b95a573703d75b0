// Package failpoint marks the places in the real path at which the fault suite stops a process.
//
// Only a binary built with the tag "failpoints" sets [Hook]. In any other, a point costs one comparison.
package failpoint

// Point is a place in the code.
type Point string

// The points, in the order in which a write passes them.
const (
	// Sent and Answered are in whoever sends a command: a gateway, which has yet to reply, or a controller.
	Sent Point = "sent"
	// Decided is inside a decision, once its events are made.
	Decided Point = "decided"
	// Locked, BeforeCommit and AfterCommit are in a handler's turn. The first two hold the append lock.
	Locked       Point = "locked"
	BeforeCommit Point = "before-commit"
	AfterCommit  Point = "after-commit"
	// BeforeReply follows the announcement of the head. BeforeAck is also just after the reply.
	BeforeReply Point = "before-reply"
	BeforeAck   Point = "before-ack"
	AfterAck    Point = "after-ack"
	Answered    Point = "answered"
	// BeforeProjection and BeforeSigning are where a projector has worked out a step and not yet stored it.
	BeforeProjection Point = "before-projection"
	BeforeSigning    Point = "before-signing"
)

// Hook is called at each point, from many goroutines. It may be set only while the program initialises.
var Hook func(Point)

// Reach marks a point.
func Reach(point Point) {
	if Hook != nil {
		Hook(point)
	}
}
