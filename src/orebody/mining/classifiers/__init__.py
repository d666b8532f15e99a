"""The models other than trees and equations, and the contest among them all."""
