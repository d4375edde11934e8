// A product of bytes into 32-bit sums, for an AI Engine.
func.func @matmul(%a: tensor<24x64xi8>, %b: tensor<64x40xi8>) -> tensor<24x40xi32> {
  %zeros = arith.constant dense<0> : tensor<24x40xi32>
  %c = linalg.matmul ins(%a, %b : tensor<24x64xi8>, tensor<64x40xi8>) outs(%zeros : tensor<24x40xi32>) -> tensor<24x40xi32>
  return %c : tensor<24x40xi32>
}
