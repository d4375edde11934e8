// Self-checking functions for `pyre-nb check`. An unfoldable constant keeps the work from being done at compile time.
func.func @matmul() {
  %a = util.unfoldable_constant dense<[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]> : tensor<2x3xf32>
  %b = util.unfoldable_constant dense<[[1.0, 0.0], [0.0, 1.0], [1.0, 1.0]]> : tensor<3x2xf32>
  %zeros = arith.constant dense<0.0> : tensor<2x2xf32>
  %y = linalg.matmul ins(%a, %b : tensor<2x3xf32>, tensor<3x2xf32>) outs(%zeros : tensor<2x2xf32>) -> tensor<2x2xf32>
  check.expect_almost_eq_const(%y, dense<[[4.0, 5.0], [10.0, 11.0]]> : tensor<2x2xf32>) : tensor<2x2xf32>
  return
}

func.func @row_sums() {
  %x = util.unfoldable_constant dense<[[1, 2, 3], [-4, 5, -6]]> : tensor<2x3xi32>
  %zeros = arith.constant dense<0> : tensor<2xi32>
  %y = linalg.reduce { arith.addi } ins(%x : tensor<2x3xi32>) outs(%zeros : tensor<2xi32>) dimensions = [1]
  check.expect_eq_const(%y, dense<[6, -5]> : tensor<2xi32>) : tensor<2xi32>
  return
}
