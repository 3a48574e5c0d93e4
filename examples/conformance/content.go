package main

import (
	"context"
	"errors"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

const (
	// pixelPNG is one red pixel.
	pixelPNG = "\x89PNG\x0d\x0a\x1a\x0a" +
		"\x00\x00\x00\x0dIHDR\x00\x00\x00\x01\x00\x00\x00\x01\x08\x02\x00\x00\x00\x90wS\xde" +
		"\x00\x00\x00\x0cIDATx\x9cc\xf8\xcf\xc0\x00\x00\x03\x01\x01\x00\xc9\xfe\x92\xef" +
		"\x00\x00\x00\x00IEND\xaeB\x60\x82"
	// silenceWAV is two samples of silence: 8 kHz, 8 bits, mono.
	silenceWAV = "RIFF\x26\x00\x00\x00WAVEfmt \x10\x00\x00\x00\x01\x00\x01\x00" +
		"\x40\x1f\x00\x00\x40\x1f\x00\x00\x01\x00\x08\x00data\x02\x00\x00\x00\x80\x80"
)

// tool makes a tool that takes no arguments.
func tool[Out any](name, description string, f func(context.Context) (Out, error)) mcp.Tool {
	return mcp.NewTool(mcp.ToolInfo{Name: name, Description: description},
		func(ctx context.Context, _ struct{}) (Out, error) { return f(ctx) })
}

func returning(content ...protocol.Content) func(context.Context) ([]protocol.Content, error) {
	return func(context.Context) ([]protocol.Content, error) { return content, nil }
}

func pixel() protocol.Content { return protocol.Image([]byte(pixelPNG), "image/png") }

func embedded(uri, mimeType, text string) protocol.Content {
	return protocol.Embed(protocol.ResourceContents{URI: uri, MIMEType: mimeType, Text: text})
}

func addContentTools(srv *mcp.Server) {
	srv.AddTools(
		tool("test_simple_text", "Return text.",
			returning(protocol.Text("This is a simple text response for testing."))),
		tool("test_image_content", "Return an image.", returning(pixel())),
		tool("test_audio_content", "Return a sound.", returning(protocol.Audio([]byte(silenceWAV), "audio/wav"))),
		tool("test_embedded_resource", "Return a resource.",
			returning(embedded("test://embedded-resource", "text/plain", "This is an embedded resource content."))),
		tool("test_multiple_content_types", "Return text, an image and a resource.", returning(
			protocol.Text("Multiple content types test:"),
			pixel(),
			embedded("test://mixed-content-resource", "application/json", `{"test":"data","value":123}`),
		)),
		tool("test_error_handling", "Always fail.", func(context.Context) (string, error) {
			return "", errors.New("this tool intentionally returns an error for testing")
		}),
	)
}
