// Each spelling of each op. IREE 3.14 accepts every case.
func.func @arith(%x: vector<4xf32>, %i: tensor<?xi32>, %c: i1, %n: index, %f: f32) {
  %0 = arith.constant {note} dense<[0xFF800000, -0.0, 0.0, 1.0e-40]> : vector<4xf32>
  %1 = arith.constant true
  %2 = arith.constant 0x7FC00000 : f32
  %3 = arith.constant 0.1 : bf16
  %4 = arith.constant 255 : i8
  %5 = arith.addf %x, %x fastmath<nnan,ninf> : vector<4xf32>
  %6 = arith.remf %x, %x fastmath<fast> : vector<4xf32>
  %7 = arith.addi %i, %i overflow<nsw, nuw> : tensor<?xi32>
  %8 = arith.divsi %i, %i exact : tensor<?xi32>
  %9 = arith.cmpf ult, %x, %x fastmath<nnan> {note} : vector<4xf32>
  %10 = arith.cmpi sge, %i, %i : tensor<?xi32>
  %11 = arith.select %9, %x, %x : vector<4xi1>, vector<4xf32>
  %12 = arith.select %c, %x, %x : vector<4xf32>
  %13 = arith.trunci %i overflow<nsw> : tensor<?xi32> to tensor<?xi8>
  %14 = arith.extui %i nneg : tensor<?xi32> to tensor<?xi64>
  %15 = arith.truncf %x to_nearest_even fastmath<contract> : vector<4xf32> to vector<4xbf16>
  %16 = arith.sitofp %i : tensor<?xi32> to tensor<?xf16>
  %17 = arith.index_castui %i : tensor<?xi32> to tensor<?xindex>
  %18 = arith.bitcast %x : vector<4xf32> to vector<4xi32>
  %19:2 = arith.mulsi_extended %i, %i : tensor<?xi32>
  %20:2 = arith.addui_extended %18, %18 : vector<4xi32>, vector<4xi1>
  %21 = arith.negf %f : f32
  %22 = arith.ceildivui %n, %n : index
  %23 = arith.constant -0.0 : f16
  %24 = arith.constant 16777217.0 : f64
  %25 = arith.constant dense<> : tensor<0x2xi1>
  %26 = arith.constant 1.00000012 : f32
  return
}
// -----
func.func @math(%x: vector<4xf32>, %t: tensor<?xf16>, %i: vector<4xi32>) {
  %0 = math.exp %t fastmath<afn> : tensor<?xf16>
  %1 = math.fma %x, %x, %x : vector<4xf32>
  %2 = math.fpowi %x, %i : vector<4xf32>, vector<4xi32>
  %3 = math.ctlz %i : vector<4xi32>
  %4 = math.erfc %x : vector<4xf32>
  %5 = math.isnan %t : tensor<?xf16>
  %6 = math.powf %x, %x : vector<4xf32>
  %7 = math.ipowi %i, %i : vector<4xi32>
  %8 = math.absi %i : vector<4xi32>
  %9 = math.copysign %x, %x : vector<4xf32>
  return
}
// -----
module @named attributes {some.note = #hal.device.target<"local">} {
  func.func private @declared(f32) -> (f32, i32)
  func.func @calls(%x: f32 {iree.abi.name = "x"}) -> (f32 {iree.abi.name = "y"}) attributes {note} {
    %0:2 = call @declared(%x) : (f32) -> (f32, i32)
    return %0#0 : f32
  }
}
// -----
util.global private mutable @state = dense<1.0> : tensor<2xf32>
util.global private @late : i32
util.initializer {
  %0 = util.unfoldable_constant 1 : i32
  util.global.store %0, @late : i32
  util.return
}
util.func private @twice(%x: i32) -> i32 {
  util.return %x : i32
}
util.func public @main() -> i32 {
  %0 = util.global.load immutable @late : i32
  %1 = util.global.load @state : tensor<2xf32>
  %2:2 = util.optimization_barrier %0, %1 : i32, tensor<2xf32>
  %3 = util.call @twice(%2#0) : (i32) -> i32
  util.return %3 : i32
}
// -----
func.func @check(%x: tensor<2xf32>, %i: tensor<2xi32>, %c: i32) {
  check.expect_true(%c) : i32
  check.expect_false(%c) : i32
  check.expect_all_true(%i) : tensor<2xi32>
  check.expect_eq(%i, %i) : tensor<2xi32>
  check.expect_almost_eq(%x, %x) : tensor<2xf32>
  check.expect_almost_eq(%x, %x, atol 0.5, rtol 0.25) : tensor<2xf32>
  check.expect_eq_const(%i, dense<[1, 2]> : tensor<2xi32>) : tensor<2xi32>
  check.expect_almost_eq_const(%x, dense<1.0> : tensor<2xf32>, atol 0.125, rtol 0.1) : tensor<2xf32>
  return
}
// -----
memref.global "private" constant @table : memref<2xi32> = dense<[1, 2]> alignment = 64
memref.global @state : memref<2xf32> = uninitialized
memref.global "private" @outside : memref<2xf32>
func.func @globals() {
  %0 = memref.get_global @table : memref<2xi32>
  return
}
// -----
func.func @tensor(%t: tensor<4x?xf32>, %s: tensor<4x6xf32>, %i: index, %f: f32) {
  %0 = tensor.empty(%i) {note} : tensor<?x2xf32>
  %1 = tensor.dim {note} %t, %i : tensor<4x?xf32>
  %2 = tensor.cast %s : tensor<4x6xf32> to tensor<?x?xf32>
  %3 = tensor.extract %t[%i, %i] {note} : tensor<4x?xf32>
  %4 = tensor.insert %f into %t[%i, %i] {note} : tensor<4x?xf32>
  %5 = tensor.extract_slice %t[1, %i] [1, %i] [1, 2] {note} : tensor<4x?xf32> to tensor<?xf32>
  %6 = tensor.insert_slice %s into %t[0, %i] [4, 6] [1, 1] : tensor<4x6xf32> into tensor<4x?xf32>
  %7 = tensor.collapse_shape %t [[0, 1]] : tensor<4x?xf32> into tensor<?xf32>
  %8 = tensor.expand_shape %t [[0], [1, 2]] output_shape [4, %i, 2] {note} : tensor<4x?xf32> into tensor<4x?x2xf32>
  %9 = tensor.concat dim(1) %t, %s : (tensor<4x?xf32>, tensor<4x6xf32>) -> tensor<4x?xf32>
  %10 = tensor.from_elements %i, %i : tensor<2xindex>
  %11 = tensor.splat %f[%i] : tensor<?x2xf32>
  %12 = tensor.splat %f : tensor<2xf32>
  %13 = tensor.rank %t : tensor<4x?xf32>
  %14 = tensor.bitcast %s : tensor<4x6xf32> to tensor<4x6xi32>
  %15 = tensor.pad %t nofold low[1, %i] high[0, 2] {
  ^bb0(%a: index, %b: index):
    tensor.yield %f : f32
  } {note} : tensor<4x?xf32> to tensor<5x?xf32>
  %16 = tensor.generate %i {
  ^bb0(%a: index, %b: index):
    tensor.yield %f : f32
  } : tensor<?x3xf32>
  %shape = tensor.from_elements %i, %i : tensor<2xindex>
  %17 = tensor.reshape %t(%shape) : (tensor<4x?xf32>, tensor<2xindex>) -> tensor<?x?xf32>
  %z = tensor.from_elements %f : tensor<f32>
  %18 = tensor.extract %z[] : tensor<f32>
  %19 = tensor.expand_shape %z [] output_shape [1, 1] : tensor<f32> into tensor<1x1xf32>
  %20 = tensor.collapse_shape %19 [] : tensor<1x1xf32> into tensor<f32>
  %21 = tensor.extract_slice %z[] [] [] : tensor<f32> to tensor<f32>
  return
}
// -----
func.func @memref(%m: memref<4x?xf32>, %b: memref<64xi8>, %i: index, %f: f32) {
  %0 = memref.alloc(%i) alignment = 64 : memref<?x2xf32>
  memref.dealloc %0 : memref<?x2xf32>
  %1 = memref.alloca() alignment = 64 {note} : memref<2xf32>
  %2 = memref.load %m[%i, %i] : memref<4x?xf32>
  memref.store %f, %m[%i, %i] : memref<4x?xf32>
  %3 = memref.dim %m, %i : memref<4x?xf32>
  %4 = memref.subview %m[1, %i] [1, %i] [1, 1] : memref<4x?xf32> to memref<?xf32, strided<[1], offset: ?>>
  %5 = memref.view %b[%i][%i] : memref<64xi8> to memref<?x2xf32>
  %6 = memref.cast %m : memref<4x?xf32> to memref<?x?xf32, strided<[?, 1], offset: ?>>
  memref.copy %m, %m : memref<4x?xf32> to memref<4x?xf32>
  %7 = memref.collapse_shape %m [[0, 1]] : memref<4x?xf32> into memref<?xf32>
  %8 = memref.expand_shape %m [[0], [1, 2]] output_shape [4, %i, 2] : memref<4x?xf32> into memref<4x?x2xf32>
  memref.prefetch %m[%i, %i], read, locality<3>, data : memref<4x?xf32>
  %9 = memref.reinterpret_cast %m to offset: [0], sizes: [%i], strides: [1] : memref<4x?xf32> to memref<?xf32>
  %10 = memref.assume_alignment %m, 64 : memref<4x?xf32>
  %11 = memref.rank %m : memref<4x?xf32>
  return
}
// -----
func.func @bufferization(%m: memref<4x?xf32>, %b: memref<64xi8>, %i: index, %f: f32) {
  %0 = bufferization.to_tensor %m restrict writable : memref<4x?xf32> to tensor<4x?xf32>
  bufferization.materialize_in_destination %0 in writable %m : (tensor<4x?xf32>, memref<4x?xf32>) -> ()
  %1 = bufferization.materialize_in_destination %0 in %0 : (tensor<4x?xf32>, tensor<4x?xf32>) -> tensor<4x?xf32>
  %2 = bufferization.to_buffer %0 read_only : tensor<4x?xf32> to memref<4x?xf32>
  %3 = bufferization.alloc_tensor(%i) : tensor<?xf32>
  %4 = ub.poison : vector<4xf32>
  return
}
// -----
func.func @vector(%v: vector<4xf32>, %w: vector<2x4xf32>, %f: f32, %i: index) {
  %0 = vector.broadcast %f : f32 to vector<2x4xf32>
  %1 = vector.broadcast %v : vector<4xf32> to vector<2x4xf32>
  %2 = vector.extract %w[1, %i] : f32 from vector<2x4xf32>
  %3 = vector.extract %w[1] : vector<4xf32> from vector<2x4xf32>
  %4 = vector.insert %v, %w [0] : vector<4xf32> into vector<2x4xf32>
  %5 = vector.insert %f, %v [%i] : f32 into vector<4xf32>
  %6 = vector.fma %w, %w, %w : vector<2x4xf32>
  %7 = vector.shuffle %v, %v [0, 7, -1] : vector<4xf32>, vector<4xf32>
  %8 = vector.reduction <add>, %v, %f fastmath<reassoc> : vector<4xf32> into f32
  %9 = vector.reduction <maximumf>, %v : vector<4xf32> into f32
  %10 = vector.multi_reduction <add>, %w, %v [0] : vector<2x4xf32> to vector<4xf32>
  %11 = vector.multi_reduction <mul>, %w, %f [0, 1] : vector<2x4xf32> to f32
  %12 = vector.transpose %w, [1, 0] : vector<2x4xf32> to vector<4x2xf32>
  %13 = vector.shape_cast %w : vector<2x4xf32> to vector<8xf32>
  %14 = vector.bitcast %v : vector<4xf32> to vector<8xi16>
  %15 = vector.step : vector<4xindex>
  %16 = vector.create_mask %i, %i : vector<2x4xi1>
  %17 = vector.constant_mask [1, 2] : vector<2x4xi1>
  %18 = vector.extract_strided_slice %w offsets = [0, 1], sizes = [2, 2], strides = [1, 1] : vector<2x4xf32> to vector<2x2xf32>
  %19 = vector.insert_strided_slice %v, %w offsets = [1, 0], strides = [1] : vector<4xf32> into vector<2x4xf32>
  %20 = vector.from_elements %f, %f : vector<2xf32>
  %21 = vector.outerproduct %v, %v : vector<4xf32>, vector<4xf32>
  %22 = vector.outerproduct %v, %f, %v {kind = #vector.kind<mul>} : vector<4xf32>, f32
  %23 = vector.contract {indexing_maps = [affine_map<(k, n) -> (k, n)>, affine_map<(k, n) -> (k, n)>, affine_map<(k, n) -> (n)>], iterator_types = ["reduction", "parallel"], kind = #vector.kind<add>} %w, %w, %v : vector<2x4xf32>, vector<2x4xf32> into vector<4xf32>
  %z = vector.broadcast %f : f32 to vector<f32>
  %24 = vector.extract %z[] : f32 from vector<f32>
  return
}
// -----
func.func @vector_memory(%m: memref<?x8xf32>, %t: tensor<?x8xf32>, %v: vector<4xf32>, %k: vector<4xi1>, %i: index, %f: f32) {
  %0 = vector.load %m[%i, %i] : memref<?x8xf32>, vector<4xf32>
  vector.store %v, %m[%i, %i] alignment = 16 : memref<?x8xf32>, vector<4xf32>
  %1 = vector.maskedload %m[%i, %i], %k, %v : memref<?x8xf32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  vector.maskedstore %m[%i, %i], %k, %v : memref<?x8xf32>, vector<4xi1>, vector<4xf32>
  %at = vector.step : vector<4xindex>
  %2 = vector.gather %m[%i, %i] [%at], %k, %v : memref<?x8xf32>, vector<4xindex>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  %3 = vector.transfer_read %m[%i, %i], %f : memref<?x8xf32>, vector<4xf32>
  %4 = vector.transfer_read %t[%i, %i], %f {in_bounds = [true, false], note, permutation_map = affine_map<(d0, d1) -> (0, d0)>} : tensor<?x8xf32>, vector<2x4xf32>
  %5 = vector.transfer_read %m[%i, %i], %f, %k {in_bounds = [true]} : memref<?x8xf32>, vector<4xf32>
  %6 = vector.transfer_write %v, %t[%i, %i] {permutation_map = affine_map<(d0, d1) -> (d0)>} : vector<4xf32>, tensor<?x8xf32>
  vector.transfer_write %v, %m[%i, %i], %k {in_bounds = [true]} : vector<4xf32>, memref<?x8xf32>
  %7 = vector.transfer_read %m[%i, %i], %f : memref<?x8xf32>, vector<f32>
  return
}
// -----
func.func @scf(%i: index, %f: f32, %c: i1, %n: i32) {
  scf.for %j = %i to %i step %i {
  } {note}
  %0 = scf.for %j = %n to %n step %n iter_args(%a = %f) -> (f32) : i32 {
    scf.yield %a : f32
  } {note = 1 : i64}
  %1 = scf.for %j = %i to %i step %i iter_args(%a = %f) -> f32 {
    scf.yield %a : f32
  }
  scf.if %c {
  } {note}
  %2 = scf.if %c -> f32 {
    scf.yield %f : f32
  } else {
    scf.yield %f : f32
  }
  %3 = scf.while (%a = %n) : (i32) -> f32 {
    scf.condition(%c) %f : f32
  } do {
  ^bb0(%b: f32):
    scf.yield %n : i32
  } attributes {note}
  scf.while : () -> () {
    scf.condition(%c)
  } do {
    scf.yield
  }
  scf.parallel (%a, %b) = (%i, %i) to (%i, %i) step (%i, %i) {
    scf.reduce
  } {note}
  %4 = scf.parallel (%a) = (%i) to (%i) step (%i) init (%f) -> f32 {
    scf.reduce(%f : f32) {
    ^bb0(%x: f32, %y: f32):
      scf.reduce.return %x : f32
    }
  }
  %5 = scf.index_switch %i -> f32
  case 2 {
    scf.yield %f : f32
  }
  default {
    scf.yield %f : f32
  }
  %6 = scf.execute_region -> f32 {
    scf.yield %f : f32
  }
  return
}
// -----
func.func @cf(%i: index, %f: f32, %c: i1, %n: i32) {
  cf.assert %c, "a \"quoted\" caf\C3\A9" {note}
  cf.cond_br %c, ^left(%f : f32), ^right
  ^left(%a: f32):
  cf.br ^right
  ^right:
  cf.switch %n : i32, [
    default: ^end,
    3: ^three(%f : f32)
  ]
  ^three(%b: f32):
  cf.br ^end
  ^end:
  return
}
// -----
func.func @affine(%m: memref<4x?xf32>, %b: memref<64xi8>, %i: index, %f: f32) {
  %0 = affine.apply affine_map<(d0)[s0] -> (d0 * 2 + s0 floordiv 4)>(%i)[%i]
  %1 = affine.apply affine_map<()[s0] -> (s0 ceildiv 3 - 1)>()[%i]
  %2 = affine.min affine_map<(d0) -> (-d0 + 9, 4)>(%i)
  %3 = affine.max affine_map<(d0)[s0] -> (d0 mod 3, s0)>(%i)[%i]
  %4 = affine.apply affine_map<()[s0, s1] -> (s0 * s1 + s0 ceildiv s1)>()[%i, %i]
  affine.for %j = 0 to 4 {
    %x = affine.load %m[%j, %j * 2 + 1] : memref<4x?xf32>
    affine.store %x, %m[%j, symbol(%i)] : memref<4x?xf32>
  }
  %5 = affine.for %j = 0 to %i step 2 iter_args(%a = %f) -> (f32) {
    affine.yield %a : f32
  }
  affine.for %j = max affine_map<(d0) -> (d0, 0)>(%i) to min affine_map<()[s0] -> (s0, 8)>()[%i] {
  } {note}
  %6 = affine.if affine_set<(d0) : (d0 - 2 >= 0)>(%i) -> f32 {
    affine.yield %f : f32
  } else {
    affine.yield %f : f32
  }
  return
}
