package protocol

import (
	"encoding/json"
	"log/slog"

	"github.com/tenon/tenon/jsonrpc"
)

// CancelledParams are the params of notifications/cancelled.
type CancelledParams struct {
	Meta      Fields     `json:"_meta,omitzero"`
	RequestID jsonrpc.ID `json:"requestId"`
	Reason    string     `json:"reason,omitzero"`
}

// ProgressParams are the params of notifications/progress.
type ProgressParams struct {
	Meta          Fields     `json:"_meta,omitzero"`
	ProgressToken jsonrpc.ID `json:"progressToken"`
	Progress      float64    `json:"progress"`
	Total         float64    `json:"total,omitzero"` // Zero if unknown.
	Message       string     `json:"message,omitzero"`
}

// LogParams are the params of notifications/message.
type LogParams struct {
	Meta   Fields          `json:"_meta,omitzero"`
	Level  LogLevel        `json:"level"`
	Logger string          `json:"logger,omitzero"`
	Data   json.RawMessage `json:"data"`
}

// SetLevelParams are the params of logging/setLevel.
type SetLevelParams struct {
	Meta  Fields   `json:"_meta,omitzero"`
	Level LogLevel `json:"level"`
}

// A LogLevel is a syslog severity: "debug", "info", "notice", "warning", "error",
// "critical", "alert" or "emergency".
type LogLevel string

var logLevels = [...]struct {
	name  LogLevel
	level slog.Level
}{
	{"debug", slog.LevelDebug}, {"info", slog.LevelInfo}, {"notice", slog.LevelInfo + 2},
	{"warning", slog.LevelWarn}, {"error", slog.LevelError}, {"critical", slog.LevelError + 4},
	{"alert", slog.LevelError + 8}, {"emergency", slog.LevelError + 12},
}

// Slog returns the slog level of l (notice is 2; critical, alert and emergency
// are 12, 16 and 20), and whether l is a level at all.
func (l LogLevel) Slog() (slog.Level, bool) {
	for _, known := range logLevels {
		if known.name == l {
			return known.level, true
		}
	}
	return 0, false
}

// LogLevelOf returns the most severe LogLevel that level reaches, or "debug".
func LogLevelOf(level slog.Level) LogLevel {
	name := logLevels[0].name
	for _, known := range logLevels {
		if level >= known.level {
			name = known.name
		}
	}
	return name
}

// A SubscriptionFilter picks the notifications of a listen stream.
type SubscriptionFilter struct {
	ToolsListChanged      bool     `json:"toolsListChanged,omitzero"`
	PromptsListChanged    bool     `json:"promptsListChanged,omitzero"`
	ResourcesListChanged  bool     `json:"resourcesListChanged,omitzero"`
	ResourceSubscriptions []string `json:"resourceSubscriptions,omitzero"`
	TaskIDs               []string `json:"taskIds,omitzero"`
}

// ListenParams are the params of subscriptions/listen, and of the notification
// that acknowledges it.
type ListenParams struct {
	Meta          Fields             `json:"_meta,omitzero"`
	Notifications SubscriptionFilter `json:"notifications"`
}
