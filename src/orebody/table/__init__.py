"""Files in, files out, column kinds, SQL trees and the embedded engine."""
